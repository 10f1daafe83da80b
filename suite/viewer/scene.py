"""One frame of `watch` or `play`: the environment, with a line of status above and the keys below."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.agents.spaces import indexer_for
from gymloom.envs import drawing
from gymloom.envs.finite.env import TRAIL_LENGTH
from gymloom.envs.finite.trust import is_stream
from gymloom.envs.grid.board import board_of, has_board
from gymloom.envs.grid.view import BoardView
from gymloom.envs.window import as_surface

BAR_HEIGHT = 30
LEAST_WIDTH = 500
MARGIN = 8


class Scene(gym.Wrapper[Any, Any, Any, Any]):
    """Follows the episodes that pass through it. A board is drawn by gymloom; anything else draws itself."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        # A wrapper may show an agent something other than the board's own states.
        drawable = has_board(env) and env.observation_space == env.unwrapped.observation_space
        self.view = BoardView(board_of(env)) if drawable else None
        self._number = indexer_for(env.observation_space) if drawable else None
        self.trail: deque[int] = deque(maxlen=TRAIL_LENGTH)
        self.episode, self.length, self.total = 0, 0, 0.0
        self.ended = False
        self._task: int | None = None

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        self.episode, self.length, self.total, self.ended = self.episode + 1, 0, 0.0, False
        self.trail.clear()
        if self.view is not None and is_stream(self.env) and info.get("task") != self._task:
            self.view, self._task = BoardView(board_of(self.env)), info.get("task")
        self._follow(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.length += 1
        self.total += float(reward)
        self.ended = terminated or truncated
        self._follow(observation)
        return observation, reward, terminated, truncated, info

    def _follow(self, observation: Any) -> None:
        if self._number is not None:
            self.trail.append(self._number(observation))

    def frame(
        self,
        values: np.ndarray | None = None,
        policy: np.ndarray | None = None,
        note: str = "",
        keys: str = "",
    ) -> np.ndarray:
        if self.view is None:
            picture = np.asarray(self.env.render())
        else:
            picture = self.view.picture(values, policy, self.trail[-1], self.trail)
        width = max(picture.shape[1] + 2 * MARGIN, LEAST_WIDTH)
        left = (width - picture.shape[1]) // 2
        board = drawing.blank(len(picture), width)
        board[:, left : left + picture.shape[1]] = picture
        status = f"episode {self.episode:,}    step {self.length:,}    return {self.total:z,.4g}"
        parts = [text_bar(width, status, note, 22), board]
        if self.view is not None and values is not None:
            parts.append(self.view.legend(values, width))
        parts.append(text_bar(width, keys, "", 19) if keys else text_bar(width, "", "", 19)[:MARGIN])
        return np.concatenate(parts)


def text_bar(width: int, left: str, right: str, size: int) -> np.ndarray:
    bar = drawing.blank(BAR_HEIGHT, width)
    surface = as_surface(bar)
    first, second = drawing.text(left, size), drawing.text(right, size, drawing.CORAL)
    surface.blit(first, first.get_rect(midleft=(MARGIN + 2, BAR_HEIGHT // 2 + 1)))
    surface.blit(second, second.get_rect(midright=(width - MARGIN - 2, BAR_HEIGHT // 2 + 1)))
    return bar
