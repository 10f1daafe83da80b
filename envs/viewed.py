"""What our environments share about being looked at: render modes, and a view made only when needed."""

from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from gymloom.core.checks import one_of
lazy from gymloom.envs.window import Window


class View(Protocol):
    def frame(self, env: Any) -> np.ndarray:
        """A new (height, width, 3) picture of the environment as it is now."""


class ViewedEnv(gym.Env[Any, Any]):
    """A subclass writes `_make_view` and `_text`, and calls `render` after each move in "human" mode."""

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None:
            one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self._view: View | None = None
        self._window: Window | None = None

    def _make_view(self) -> View:
        raise NotImplementedError

    def _text(self) -> str:
        raise NotImplementedError

    def render(self) -> Any:
        """Return a frame for "rgb_array" or a text for "ansi"; for "human", show the frame in a window."""
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode, as in gym.make(..., render_mode='rgb_array')")
            return None
        if self.render_mode == "ansi":
            return self._text()
        if self._view is None:
            self._view = self._make_view()
        frame = self._view.frame(self)
        if self.render_mode == "rgb_array":
            return frame
        if self._window is None:
            self._window = Window(self.spec.id if self.spec else "gymloom")
        self._window.show(frame, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        # pygame's objects can't be copied; a copy makes its own.
        return {**self.__dict__, "_view": None, "_window": None}
