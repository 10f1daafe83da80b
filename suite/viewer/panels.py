"""Several runs side by side in one outlet, a step of each in turn."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from gymloom.envs.drawing import blank
from gymloom.viewer.outlets import Drawing, Outlet
from gymloom.viewer.scene import text_bar

Show = Callable[[Outlet], None]


class _Panel:
    """The outlet of one show. A call of `learn` can't be paused, so it waits for its turns in a thread."""

    drawing: Drawing

    def __init__(self, title: str, show: Show) -> None:
        self.title, self.hold, self.over, self.wanted = title, False, False, True
        self._error: BaseException | None = None
        self._turn, self._offered = threading.Semaphore(0), threading.Semaphore(0)
        self._thread = threading.Thread(target=self._run, args=[show], daemon=True)
        self._thread.start()

    def _run(self, show: Show) -> None:
        self._turn.acquire()
        try:
            if self.wanted:
                show(self)
        except BaseException as error:
            self._error = error
        self.over = self.hold = True
        self._offered.release()

    def offer(self, drawing: Drawing, *, hold: bool = False) -> bool:
        self.drawing, self.hold = drawing, hold
        self._offered.release()
        self._turn.acquire()
        return self.wanted

    def advance(self) -> None:
        """Run the show up to its next offer."""
        if not self.over:
            self._turn.release()
            self._offered.acquire()
        if self._error is not None:
            raise self._error

    def dismiss(self) -> None:
        self.wanted = False
        self._turn.release()
        self._thread.join(0.5)  # after Ctrl-C its next offer may be far off


def side_by_side(shows: Sequence[tuple[str, Show]], outlet: Outlet) -> None:
    """Run the shows, each under its title, until all are over or the user leaves."""
    panels = [_Panel(*show) for show in shows]

    def drawing(speed: str, keys: str) -> np.ndarray:
        frames = [panel.drawing(speed, keys if panel is panels[0] else "") for panel in panels]
        width, height = max(frame.shape[1] for frame in frames), max(map(len, frames))
        sheet = blank(height, width * len(frames))
        for place, frame in enumerate(frames):
            sheet[: len(frame), place * width :][:, : frame.shape[1]] = frame
        return np.vstack([np.hstack([text_bar(width, panel.title, "", 28) for panel in panels]), sheet])

    try:
        while True:
            for panel in panels:
                panel.advance()
            if all(panel.over for panel in panels):
                return
            if not outlet.offer(drawing, hold=all(panel.hold for panel in panels)):
                return
    finally:
        for panel in panels:
            panel.dismiss()
