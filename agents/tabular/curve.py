"""The learning curve that an agent keeps, in bounded memory."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Curve:
    """The return and the length of each finished episode, exploration included.

    Past 4,096 episodes neighbours merge, and each point is the mean of `episodes_per_point` of them.
    `returns` and `lengths` have an entry a point. `episodes` and `steps` are the totals by the end of each point,
    to plot against.
    """

    returns: np.ndarray
    lengths: np.ndarray
    episodes: np.ndarray
    steps: np.ndarray
    episodes_per_point: int

    @classmethod
    def from_sums(cls, sums: np.ndarray, n_episodes: int, shift: int) -> Curve:
        """From the kernel's sums of (return, length), each over `2**shift` episodes."""
        size = 1 << shift
        episodes = np.minimum(np.arange(size, n_episodes + size, size), n_episodes)
        returns, lengths = sums[: len(episodes)].T
        counts = np.diff(episodes, prepend=0)
        return cls(returns / counts, lengths / counts, episodes, lengths.cumsum().astype(np.int64), size)

    def __len__(self) -> int:
        return len(self.returns)
