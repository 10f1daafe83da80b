"""Reading answers: single keys and a small line editor at a terminal, whole lines from anywhere else."""

import os
import re
import select
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
lazy import termios
lazy import tty

from rich.cells import cell_len

from gymloom.data.table.layout import fold

ARROWS = {"D": "undo", "C": "skip"}
KEY = re.compile(r"\x1b[\[O][0-9;]*[@-~]|.", re.DOTALL)
ERASE, ERASE_LINE, END_OF_INPUT = ("\x7f", "\b"), ("\x15", "\x1b"), "\x04"


class Lines:
    """Each answer ends with Enter. Raises EOFError at the end of the input."""

    def forget_early_keys(self) -> None:
        pass

    def read(self, prompt: str, instant: Collection[str] = (), names: Collection[str] = ()) -> str:
        try:
            return input(prompt).strip()
        finally:
            if not sys.stdin.isatty():
                print()


class Keys(Lines):
    """A key in `instant` answers at once, as do the left and right arrows. Tab completes one of `names`."""

    def __init__(self) -> None:
        self._waiting: list[str] = []

    def forget_early_keys(self) -> None:
        """A key pressed before a row was on the screen is no answer to it."""
        self._waiting.clear()
        while select.select([sys.stdin], [], [], 0)[0] and os.read(sys.stdin.fileno(), 4096):
            pass

    def read(self, prompt: str, instant: Collection[str] = (), names: Collection[str] = ()) -> str:
        print(prompt, end="", flush=True)
        line = ""
        try:
            while (key := self._next_key()) not in ("\r", "\n") or not line.strip():
                if not line and (key in instant or (len(key) == 3 and key[-1] in ARROWS)):
                    line = key if key in instant else ARROWS[key[-1]]
                    print(line, end="")
                    break
                edited = _edit(line, key, names)
                print("\b \b" * cell_len(line) + edited, end="", flush=True)
                line = edited
        finally:
            print()
        return line.strip()

    def _next_key(self) -> str:
        if not self._waiting:
            typed = os.read(sys.stdin.fileno(), 4096).decode(sys.stdin.encoding, errors="ignore")
            self._waiting = KEY.findall(typed) or [END_OF_INPUT]
        if (key := self._waiting.pop(0)) == END_OF_INPUT:
            raise EOFError
        return key


def _edit(line: str, key: str, names: Collection[str]) -> str:
    if key in ERASE:
        return line[:-1]
    if key in ERASE_LINE:
        return ""
    if key == "\t":
        matches = [name for name in names if fold(name).startswith(fold(line)) and name.isprintable()]
        return max(os.path.commonprefix(matches), line, key=len)  # noqa: RUF071
    return line + key if key.isprintable() or key in "\u200c\u200d\u3000" else line


@contextmanager
def keyboard() -> Iterator[Lines]:
    if sys.platform == "win32" or not (sys.stdin.isatty() and sys.stdout.isatty()):
        yield Lines()
        return
    settings = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield Keys()
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)
