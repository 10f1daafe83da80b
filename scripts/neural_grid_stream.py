"""EWC on a Stable-Baselines3 policy, across the four tasks of GridStream-v0."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from neural_gains import Scores, over_seeds, report

import gymloom  # noqa: F401
from gymloom.agents import evaluate, make_agent
from gymloom.learners.neural import EWC

ROLLOUT = 512


def returns(ewc_lambda: float, seed: int, steps_per_task: int) -> np.ndarray:
    """R[i, j] is the greedy policy's exact return on task j, after task i."""
    env = gym.make("gymloom/GridStream-v0", steps_per_task=steps_per_task, show_task=True)
    # With less entropy, the first task's habits leave too little exploration to learn the next.
    tasks, agent = env.get_wrapper_attr("tasks"), make_agent("ppo", env, seed, ent_coef=0.2)
    policy, states, matrix = agent.model.policy, np.arange(tasks[0].n_states), []
    ewc = EWC(policy, ewc_lambda)

    def add_penalty(*_: Any) -> None:
        if ewc.fisher:
            ewc.penalty().backward()

    def end_task(_: Any) -> None:
        actions = agent.predict(states, deterministic=True)[0]
        matrix.append(
            [evaluate(task, actions, gamma=1, horizon=task.max_steps).start_value for task in tasks]
        )
        visited = agent.model.rollout_buffer.observations[: agent.model.rollout_buffer.pos].ravel()
        ewc.consolidate(visited, forward=lambda seen: policy.get_distribution(seen).distribution.logits)

    # PPO has no place for another loss, so the penalty's gradient is added just before each step.
    policy.optimizer.register_step_pre_hook(add_penalty)
    agent.learn(len(tasks) * steps_per_task, callback=end_task, callback_every=steps_per_task)
    return np.array(matrix)


def trial(seed: int, steps_per_task: int = 10 * ROLLOUT) -> Scores:
    return {name: returns(λ, seed, steps_per_task) for name, λ in [("PPO", 0), ("with EWC", 100)]}


if __name__ == "__main__":
    torch.set_num_threads(1)
    matrices = over_seeds(trial, 10)
    report("return at the end", {name: R[:, -1].mean(axis=1) for name, R in matrices.items()})
    report(
        "return on the task just learned", {k: R.diagonal(0, 1, 2).mean(axis=1) for k, R in matrices.items()}
    )
