"""What the agent sees. All of it comes from training rows: the new batch before training, and the memory."""

from bisect import bisect

import numpy as np

from gymloom.envs.stream.episode import Episode

FEATURES = (
    "changed",
    "batch_accuracy",
    "batch_loss",
    "accuracy_drop",
    "memory_accuracy",
    "has_penalty",
    "unconsolidated",
    "progress",
    "task",
    "task_progress",
)
SUSPICIOUS_DROP = 0.2
BATCH_LEVELS = (0.5, 0.75, 0.88)
# A coarser clock would let a table believe that idling keeps it early in the stream, with more reward to come.
STAGES = 40
N_STATES = STAGES * (len(BATCH_LEVELS) + 1) * 2 * 2


def changed(episode: Episode) -> bool:
    """Whether this batch starts a task: known if tasks are shown, and otherwise guessed from a fall in accuracy."""
    if episode.rules.show_task:
        return episode.task > 0 and episode.step == episode.edges[episode.task]
    return episode.accuracy_drop > SUSPICIOUS_DROP


def features(episode: Episode) -> np.ndarray:
    shown = episode.rules.show_task
    values = (
        changed(episode),
        episode.batch_accuracy,
        1 - 1 / (1 + episode.batch_loss),
        episode.accuracy_drop,
        episode.memory_accuracy,
        episode.has_penalty,
        episode.steps_unconsolidated / (episode.steps_unconsolidated + episode.rules.steps_per_task),
        episode.step / episode.length,
        shown * episode.task / len(episode.tasks),
        shown * episode.task_progress,
    )
    return np.array(values, dtype=np.float32)


def state(episode: Episode) -> int:
    """One of N_STATES. The odd ones are those where the task has changed."""
    index = min(STAGES - 1, STAGES * episode.step // episode.length)
    index = index * (len(BATCH_LEVELS) + 1) + bisect(BATCH_LEVELS, episode.batch_accuracy)
    return (index * 2 + episode.has_penalty) * 2 + changed(episode)
