"""Keys and text at a terminal."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

from .desk import ANSWERS, COMMAND, HEADER, needs_posix, run, save, tickets


def test_escape_codes_and_markup_stay_text_in_the_terminal():
    nasty = "\x1b[2J[red]x[/] :smile: \x9b\u202e\r."
    save([["a", f"{nasty} one", nasty], ["b", f"{nasty} two", ""]], [nasty, "body", "topic"])
    output = run("q")
    assert r"\x1b[2J[red]x[/] :smile: \x9b\u202e\r. two" in output
    assert not set(output) & set("\x1b\x9b\u202e\r")


def test_a_wide_rows_text_stays_on_the_screen(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "LINES": "24", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    save([[*[n % 7] * 40, *row] for n, row in enumerate(tickets())], [*(f"x{n}" for n in range(40)), *HEADER])
    _, cut, whole = run("m q").split("Row ")
    assert len(cut.partition("topic>")[0].splitlines()) < 24
    assert "Hello" in cut
    assert "m shows 35 more columns" in cut
    assert "x39" in whole


@contextmanager
def terminal():
    """Yield a function that presses keys and returns the screen's text up to the next prompt."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(COMMAND, stdin=theirs, stdout=theirs, env={**os.environ, "LINES": "24"})
    os.close(theirs)

    def press(keys):
        os.write(ours, keys.encode())
        shown = b""
        with suppress(OSError):
            while not shown.endswith((b"topic> ", b"(y/n) ")) and (more := os.read(ours, 4096)):
                shown += more
        return shown.decode()

    try:
        yield press
    finally:
        process.kill()
        process.wait()
        os.close(ours)


@needs_posix
def test_keys_at_a_terminal():
    save([[*row[:3], row[3] + "\nmore" * 50 + "\nthe end", ""] for row in tickets()])
    with terminal() as press:
        assert "m shows the rest" in press("")
        assert "the end" in press("m\r")
        assert "Saved: Billing" in press("12")  # the 2 comes before its row is shown, and is dropped
        assert "Saved: Login" in press("\rlo\t\r")
        assert "Skipped" in press("\x1b[C")
        assert "Undone: a skip" in press("\x1b[D")
        assert "'退款' is a new class" in press("退款x\x7f\r")
        assert "Saved: 退款" in press("y")
        assert "Wrote" in press("\x04")
    records = map(json.loads, ANSWERS.read_text().splitlines())
    assert [record["label"] for record in records if "label" in record] == ["Billing", "Login", None, "退款"]
