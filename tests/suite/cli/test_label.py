"""`gymloom label` from the outside: what it prints, and the files that it leaves."""

import csv
import json
import os
import random
import re
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import openpyxl
import pytest
import typer
from typer.testing import CliRunner

from gymloom.cli.label import label
from gymloom.data.table.reader import Table
from gymloom.labeler.journal import Journal
from gymloom.labeler.sitting import Sitting
from gymloom.labeler.task import Task

WORDS = {"Billing": ["refund", "invoice", "退款"], "Login": ["password", "locked", "登录"]}
HEADER = ["id", "opened", "amount", "body", "topic"]
COPY, ANSWERS = Path("t.topic.labelled.csv"), Path("t.csv.answers.jsonl")
COMMAND = [
    sys.executable,
    "-m",
    "gymloom",
    "label",
    "t.csv",
    "--column",
    "topic",
    "--classes",
    "Billing,Login",
]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and terminals")

app = typer.Typer()
app.command()(label)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tickets(n=60, labelled=0):
    rng, rows = random.Random(0), []
    for row in range(n):
        topic = list(WORDS)[row % 2]
        body = f"Hello, {' '.join(rng.choices(WORDS[topic], k=2))} about order {rng.randrange(10**6)}"
        opened = f"2024-03-{row % 28 + 1:02}"
        rows.append([f"{row + 1:05}", opened, f"{rng.randrange(900)}.50", body, topic * (row < labelled)])
    return rows


def save(rows, header=HEADER, path="t.csv", **dialect):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def read(path=COPY, **dialect):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **dialect))


def run(replies="", *options, file="t.csv", classes="Billing,Login"):
    arguments = [file, "--column", "topic", "--classes", classes, *options]
    lines = "".join(f"{reply}\n" for reply in replies.split())
    return CliRunner().invoke(app, arguments, input=lines, catch_exceptions=False).output


def asked(output):
    return [int(number) for number in re.findall(r"^Row (\d+)", output, re.MULTILINE)]


def labels_by_id():
    header, *rows = read()
    return {int(row[header.index("id")]): label for row in rows if (label := row[header.index("topic")])}


def sit(path="t.csv"):
    return Sitting(Task(Table(path), "topic"), opened_journal(f"{path}.answers.jsonl"))


def opened_journal(path=ANSWERS):
    journal = Journal(Path(path))
    journal.load()
    return journal


def test_answers_land_on_their_rows_and_every_cell_is_kept():
    save(rows := tickets())
    before = Path("t.csv").read_bytes()
    output = run("1 2 login s 1 u 2 q")
    first, second, third, _, undone, _, again, _ = asked(output)
    assert again == undone
    assert labels_by_id() == {
        first - 1: "Billing",
        second - 1: "Login",
        third - 1: "Login",
        again - 1: "Login",
    }
    header, *copy = read()
    assert header == [*HEADER, "topic_predicted", "topic_confidence"]
    assert [row[:4] for row in copy] == [row[:4] for row in rows]
    assert all(row[5] in WORDS and 0.5 <= float(row[6]) <= 1 for row in copy)
    assert Path("t.csv").read_bytes() == before
    assert re.search(r"id +left out: identifier.*opened +date.*amount +number.*body +text", output, re.DOTALL)


def test_one_question_in_five_is_an_audit_row_across_sittings():
    save(tickets(300))
    for _ in range(5):
        sitting = sit()
        for _ in range(8):
            question = sitting.next_question()
            sitting.answer(question, list(WORDS)[sitting.task.row_number(question.item) % 2])
    assert [answer.audit for answer in opened_journal().answers("topic")] == ([False] * 4 + [True]) * 8
    output = run("", "--status")
    # Clopper and Pearson's lower bound for 8 of 8 is 0.025 ** (1 / 8).
    assert "Accuracy: 100% (95% interval 63% to 100%), from 8 audit rows" in output
    assert "Predictions changed by the last 10 labels: 0 " in output
    run("q")
    assert [row[5] for row in read()[1:]] == list(WORDS) * 150


def test_changed_predictions_are_counted_against_the_earlier_copy():
    save(tickets())
    run("1 2 1 q")
    before = [row[5] for row in read()]
    run("2 " * 10)
    changed = sum(old != row[5] for old, row in zip(before, read(), strict=True))
    assert changed > 0
    assert f"by the last 10 labels: {changed} " in run("", "--status")


def test_a_new_name_is_confirmed_and_undo_takes_it_away():
    save(tickets())
    output = run('Biling n "s" y Oops y u NA y')
    assert "There is already 'Billing'" in output
    assert sorted(labels_by_id().values()) == ["NA", "s"]
    assert opened_journal().classes("topic") == ["Billing", "Login", "s", "NA"]


def test_undo_reaches_into_an_earlier_sitting():
    save(tickets())
    first, second, _ = asked(run("1 2"))
    assert asked(run("u"))[1] == second
    assert labels_by_id() == {first - 1: "Billing"}
    assert "nothing to undo" in run("u u")
    assert labels_by_id() == {}


def resaved(rows):
    return [[int(id), f"3/{int(day[-2:])}/2024", amount[:-1], *rest] for id, day, amount, *rest in rows]


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: save(rows[::-1]),
        lambda rows: save(tickets(90)),
        lambda rows: save([["x", *row[::-1]] for row in rows], ["note", *HEADER[::-1]]),
        lambda rows: save([row[:2] + row[3:] for row in rows], HEADER[:2] + HEADER[3:]),
        lambda rows: save(resaved(rows)),
        lambda rows: save(read()[1:], read()[0]),
    ],
    ids=[
        "sorted",
        "extended",
        "new column",
        "column removed",
        "saved by a spreadsheet",
        "replaced by the copy",
    ],
)
def test_it_resumes_after_the_sheet_changed(edit):
    save(rows := tickets())
    run("1 2 1 2 1 2")
    given = labels_by_id()
    edit(rows)
    COPY.unlink()
    output = run("q")
    assert labels_by_id() == given
    assert "from 1 audit row" in output
    assert "kept in" not in output
    assert read()[0].count("topic_predicted") == 1


def test_conflicts_and_vanished_rows_are_listed_and_kept():
    save(rows := tickets())
    filled, edited, gone, _ = (number - 2 for number in asked(run("1 1 2")))
    given = labels_by_id()
    changed = [row.copy() for row in rows]
    changed[filled][4], changed[edited][3] = "login ", "rewritten"
    save(changed[:gone] + changed[gone + 1 :])
    output = run("q")
    assert "you answered 'Billing', and the sheet says 'Login'" in output
    assert f"once row {edited + 2}, 'Billing'" in output
    assert f"once row {gone + 2}, 'Login'" in output
    assert labels_by_id() == {filled + 1: "login "}
    assert f"once row {edited + 2}," not in run("q", "--id", "id")
    assert labels_by_id()[edited + 1] == "Billing"
    save(rows)
    run("q")
    assert labels_by_id() == given


def test_an_inexact_match_is_reported_and_a_doubtful_one_is_not_made():
    save([["a", "", ""]], header := ["x", "note", "topic"])
    run("1")
    save([["b", "", ""], ["a", "called back", ""]], header)
    assert re.search("1 answer went to the one row that fits.*row 3", run("q"))
    save([["a", "wrote", ""], ["a", "called back", ""]], header)
    assert "once row 2, 'Billing'" in run("q")
    assert not any(row[2] for row in read()[1:])


def test_an_id_is_remembered_with_each_answer():
    save(rows := tickets())
    run("1 2", "--id", "id")
    given = labels_by_id()
    save([[*row[:3], row[3] + " (closed)", ""] for row in rows])
    assert "kept in" not in run("q")
    assert labels_by_id() == given


def test_identical_rows_are_asked_once():
    save(tickets(3) * 2)
    assert len(asked(run("1 2 1"))) == 3
    assert all(row[4] for row in read())


def test_an_edited_or_foreign_output_is_not_overwritten():
    save(tickets())
    run("1 2")
    run("1")
    assert len(labels_by_id()) == 3
    COPY.write_text("my notes")
    for _ in range(2):
        assert "left as it is" in run("1")
    assert COPY.read_text() == "my notes"
    (other,) = Path().glob("*labelled-*")
    assert sum(bool(row[4]) for row in read(other)[1:]) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "./t.csv"], "is the input"),
        (["--out", str(ANSWERS)], "is the answers file"),
        (["--out", "t.xls"], "use .csv"),
        (["--answers", "t.csv"], "not a gymloom answers file"),
        (["--id", "opened"], "row 30: 'opened' repeats '2024-03-01' from row 2"),
        (["--features", "bodi"], "did you mean 'body'"),
        (["--features", "topic"], "can't be a feature"),
        (["--ignore", "opened,amount", "--ignore", "body"], "no column to learn from"),
    ],
)
def test_a_mistake_is_named_before_any_question(options, message):
    save(tickets())
    before = Path("t.csv").read_bytes()
    with pytest.raises(ValueError, match=message):
        run("1", *options)
    assert not ANSWERS.exists()
    assert Path("t.csv").read_bytes() == before


def test_suggest_gives_the_same_rows_for_a_messy_sorted_sheet_and_writes_nothing():
    save(rows := tickets(labelled=6))
    clean = asked(output := run("", "--suggest", "5"))
    assert len(set(clean)) == 5
    assert all(rows[number - 2][3] in output and number > 7 for number in clean)
    messy = [[*row[:2], row[2].replace(".", ","), *row[3:]] for row in rows[::-1]]
    save([[], HEADER, *messy], ["Tickets"], delimiter=";")
    assert asked(run("", "--suggest", "5")) == [65 - number for number in clean]
    assert os.listdir() == ["t.csv"]  # noqa: PTH208
    run("q")
    copy = read(delimiter=";")
    assert copy[0] == ["Tickets"]
    assert re.fullmatch(r"[01],\d{3}", copy[3][6])


def test_a_missing_label_column_is_added_and_a_constant_one_left_out():
    save([[*row[:4], "x", "x" * (n % 2)] for n, row in enumerate(tickets())], [*HEADER[:4], "all", "some"])
    assert re.search(r"all +left out: the same.*some +category.*in a new column", run("1 2"), re.DOTALL)
    assert sorted(labels_by_id().values()) == ["Billing", "Login"]


def test_text_that_we_add_stays_text_in_a_spreadsheet():
    rows = tickets()
    rows[0][3] = "=A1 \x1b"
    save(rows)
    run("1 2", classes="=1+1,-1")
    assert {row[5] for row in read()[1:]} == set(labels_by_id().values()) == {"'=1+1", "-1"}
    assert read()[1][3] == "=A1 \x1b"
    assert "=1+1 (1)" in run("q", file=str(COPY), classes="")
    run("q", "--out", "t.xlsx", classes="=1+1,-1")
    page = openpyxl.load_workbook("t.xlsx").active
    assert page["A2"].value == "00001"
    assert "=1+1" in [cell.value for cell in page["E"]]
    assert not any(cell.data_type == "f" for row in page for cell in row)


def test_a_workbook_keeps_its_sheets_formats_and_formulas():
    book = openpyxl.Workbook()
    for row in [HEADER, *tickets()]:
        book.active.append(row)
    book.active["C2"], book.active["C2"].number_format = 0.5, "0%"
    book.active["D2"], book.active["D2"].data_type = "=text", "s"
    book.create_sheet("Notes")["A1"] = "=1+2"
    book.save("t.xlsx")
    first, *_ = asked(run("1 2", file="t.xlsx", classes="=1+1,Login"))
    copy = openpyxl.load_workbook("t.topic.labelled.xlsx")
    page = copy.active
    assert (page["A2"].value, page["C2"].value, page["C2"].number_format) == ("00001", 0.5, "0%")
    assert (page[f"E{first}"].value, page[f"E{first}"].data_type, page["D2"].data_type) == ("=1+1", "s", "s")
    assert (copy["Notes"]["A1"].value, copy["Notes"]["A1"].data_type) == ("=1+2", "f")
    run("", "--status", "--out", "t.tsv", file="t.xlsx")
    assert read("t.tsv", delimiter="\t")[1][3] == "'=text"


def test_escape_codes_and_markup_stay_text_in_the_terminal():
    nasty = "\x1b[2J[red]x[/] :smile: \x9b\u202e\r."
    save([["a", f"{nasty} one", nasty], ["b", f"{nasty} two", ""]], [nasty, "body", "topic"])
    output = run("q")
    assert r"\x1b[2J[red]x[/] :smile: \x9b\u202e\r. two" in output
    assert not set(output) & set("\x1b\x9b\u202e\r")


def test_the_endings_are_clear():
    save(tickets(6, labelled=6))
    assert "Every row has a label" in run()
    assert not COPY.exists()
    save(tickets(6))
    assert "The budget of 2 labels is spent" in run("1 1 1 1", "--budget", "2")
    assert "You asked for 9, and 4 rows can be labelled" in run("", "--suggest", "9")
    output = run("1 s 1 1", "--budget", "9")
    assert "The budget of 9 is more than the 4 rows left" in output
    assert "the 1 that you skipped" in output
    assert "Every label is 'Billing'. Predictions need a second class." in output
    assert "Every row has a label" in run("2", "--ask-skipped")
    assert len(labels_by_id()) == 6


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
    with subprocess.Popen(
        COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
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
    records = map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines())
    assert [record["label"] for record in records if "label" in record] == ["Billing", "Login", None, "退款"]
