"""The environment in which an agent runs a learner through a stream of tasks."""
