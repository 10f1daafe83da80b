"""Crashes, Ctrl-C, a full disk and too little memory."""

import inspect
import re
import signal
import subprocess
import sys
import tracemalloc
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path

import pytest

from gymloom.data.table.cells import LARGEST_FILE

from .desk import (
    ANSWERS,
    COMMAND,
    COPY,
    asked,
    labels_by_id,
    needs_posix,
    opened_journal,
    read,
    run,
    save,
    sit,
    tickets,
)


def test_memory_grows_no_faster_than_the_rows():
    def peak(n):
        save(tickets(n, labelled=10))
        tracemalloc.start()
        try:
            sit().next_question()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < 4.5 * peak(3_000)


@needs_posix
@pytest.mark.parametrize("confirmed", [1, 17])
def test_kill_9_loses_no_confirmed_answer_and_frees_the_lock(confirmed):
    save(tickets(200))
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write("1\n2\n" * 50)
        process.stdin.flush()
        output = ""
        while output.count("Saved:") < confirmed:
            output += next(process.stdout)
        with pytest.raises(OSError, match=rf"t\.csv is already being labelled by .*process {process.pid}"):
            run("1")
        process.send_signal(signal.SIGKILL)
        output += process.stdout.read()
    run("q")
    saved = zip(asked(output), re.findall(r"Saved: (\w+)", output), strict=False)
    assert {number - 1: label for number, label in saved}.items() <= labels_by_id().items()


@contextmanager
def ctrl_c_at(call, *packages):
    """Press Ctrl-C at the start of one call, of all those in these packages. Yields the calls' numbers."""
    numbers = count()

    def trace(frame, *_):
        is_function = not frame.f_code.co_flags & inspect.CO_GENERATOR
        if frame.f_globals.get("__package__") in packages and is_function and next(numbers) == call:
            raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield numbers
    finally:
        sys.settrace(before)


def test_ctrl_c_at_any_moment_keeps_the_confirmed_answers_and_leaves_no_part_of_a_copy(tmp_path):
    def sitting(call):
        (folder := tmp_path / str(call)).mkdir()
        with chdir(folder):
            save(tickets(8))
            with ctrl_c_at(
                call, "gymloom.data.table", "gymloom.labeler", "gymloom.learners.active"
            ) as numbers:
                output = run("1 2 u 2 q")
            assert not list(folder.glob("*.part"))
            assert not COPY.exists() or [row[:4] for row in read()[1:]] == [row[:4] for row in tickets(8)]
            # The one answer or undo that was under way may have been saved too.
            confirmed = output.count("Saved:") - output.count("Undone:")
            under_way = -1 if (output.count("Saved:"), confirmed) == (2, 2) else 1
            assert len(opened_journal().answers("topic")) in (confirmed, confirmed + under_way)
        return next(numbers)

    n_calls = sitting(-1)
    for call in range(0, n_calls, n_calls // 25):
        sitting(call)


def test_a_full_disk_ends_the_sitting_and_loses_no_confirmed_answer(full_disk):
    save(tickets())
    run("1 2")
    sitting, saved = sit(), 2
    with full_disk(ANSWERS.stat().st_size + 1000), pytest.raises(OSError, match="confirmed so far are safe"):  # noqa: PT012
        while True:
            sitting.answer(sitting.next_question(), "Login")
            saved += 1
    run("q")
    assert len(labels_by_id()) == saved > 2


@pytest.mark.parametrize("copy", ["copy.csv", "copy.xlsx"])
def test_a_full_disk_leaves_the_last_copy_whole(full_disk, copy):
    save(tickets(300))
    run("1 2", "--out", copy)
    before, files = Path(copy).read_bytes(), set(Path().iterdir())
    with full_disk(5000), pytest.raises(OSError, match=f"can't write {copy}.*answers are safe"):
        run("1", "--out", copy)
    assert (Path(copy).read_bytes(), set(Path().iterdir())) == (before, files)
    assert "Labelled 3 of" in run("q", "--out", copy)


def test_a_table_that_cannot_fit_is_refused_with_its_size(memory_cap):
    Path("t.csv").write_text("a,b,c\n" + "10,20,30\n" * 1_000_000)
    with memory_cap(4e8), pytest.raises(MemoryError, match=r"reading t\.csv needs"):
        run("q")


def test_a_file_past_the_limit_is_refused_unread():
    with Path("t.csv").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(ValueError, match="the limit is 2 GB"):
        run("q")
