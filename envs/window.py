"""A pygame window that shows frames. Every view draws frames; only this file knows the screen."""

import os

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame


def as_surface(frame: np.ndarray) -> pygame.Surface:
    """A surface that shares the memory of a (height, width, 3) frame, so drawing on it needs no copy."""
    return pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB")


class Window:
    """Opens with the first frame. Once the user has closed it, `closed` is true and frames are dropped."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.closed = False
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()

    def show(self, frame: np.ndarray, fps: float) -> list[str]:
        """Show `frame`, wait to keep to `fps`, and return the names of the keys pressed since last time."""
        if self.closed:
            return []
        surface = as_surface(np.ascontiguousarray(frame))
        if self._window is None:
            try:
                pygame.display.init()
            except pygame.error as error:
                raise OSError(f"cannot open a window ({error})") from error
            self._window = pygame.Window(self.title, surface.get_size())
        self._window.get_surface().blit(surface, (0, 0))
        self._window.flip()
        self._clock.tick(fps)
        events = pygame.event.get()
        if any(event.type in (pygame.QUIT, pygame.WINDOWCLOSE) for event in events):
            self.close()
        names = [pygame.key.name(event.key) for event in events if event.type == pygame.KEYDOWN]
        return ["return" if name == "enter" else name.strip("[]") for name in names]  # the keypad's are "[1]"

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
        self._window, self.closed = None, True
