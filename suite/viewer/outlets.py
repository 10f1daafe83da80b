"""Where a watched run goes: a window with keys for pause and speed, or a GIF."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from gymloom.core.files import atomic_write
from gymloom.envs.window import Window

Drawing = Callable[[str, str], np.ndarray]  # from a note and a line of keys to a frame

SPEEDS = [1, 2, 4, 8, 15, 30, 60, 120, 300, 1000, 3000, 10_000, 30_000, 100_000]  # steps a second
MOST_FPS = 30
QUIT_KEYS = {"q", "escape"}
KEYS = "space: pause      right: one step      up, down: speed      q: quit"


class Outlet(Protocol):
    def offer(self, drawing: Drawing, *, hold: bool = False) -> bool:
        """Take one step, which is drawn only if it is shown; `hold` lingers on it. False means stop."""


class Live:
    """A window."""

    def __init__(self, title: str, speed: float) -> None:
        self.window = Window(title)
        self.gear = int(np.abs(np.log(SPEEDS) - np.log(speed)).argmin())
        self.paused = False
        self._skipped = 0

    def offer(self, drawing: Drawing, *, hold: bool = False) -> bool:
        self._skipped += 1
        if not self.paused and self._skipped < SPEEDS[self.gear] // MOST_FPS:
            return True
        self._skipped = 0
        for _ in range(3 if hold and SPEEDS[self.gear] <= MOST_FPS else 1):
            while True:
                speed = SPEEDS[self.gear]
                frame = drawing("paused" if self.paused else f"{speed:,} steps/s", KEYS)
                keys = self.window.show(frame, MOST_FPS if self.paused else min(speed, MOST_FPS))
                if self.window.closed or QUIT_KEYS & set(keys):
                    return False
                self._press(keys)
                if not self.paused:
                    break
                if "right" in keys:
                    return True
        return True

    def _press(self, keys: list[str]) -> None:
        for key in keys:
            self.paused ^= key == "space"
            change = (key in ("up", "+", "=")) - (key in ("down", "-"))
            self.gear = min(max(self.gear + change, 0), len(SPEEDS) - 1)

    def close(self) -> None:
        self.window.close()


class Reel:
    """Collects a GIF's frames. When it is full it drops every second one, so any length fits in memory."""

    CAPACITY = 240

    def __init__(self, speed: float) -> None:
        self.frames: list[tuple[Image.Image, float]] = []
        self.milliseconds = max(20, 1000 / speed)
        self._stride, self._offered = 1, 0

    def offer(self, drawing: Drawing, *, hold: bool = False) -> bool:
        if hold or self._offered % self._stride == 0:
            image = Image.fromarray(drawing("", "")).quantize(
                255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE
            )
            self.frames.append((image, 1200 if hold else self.milliseconds))
        self._offered += 1
        if len(self.frames) > self.CAPACITY:
            self.frames, self._stride = self.frames[::2], 2 * self._stride
        return True

    def save(self, path: Path) -> None:
        images, durations = zip(*self.frames, strict=True)
        with atomic_write(path) as file:
            images[0].save(
                file, "GIF", save_all=True, append_images=images[1:], duration=list(durations), loop=0
            )
