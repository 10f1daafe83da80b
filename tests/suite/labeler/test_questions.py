"""What is asked, and what the answers do."""

import os
import re
from pathlib import Path

import pytest

from .desk import (
    ANSWERS,
    COPY,
    HEADER,
    WORDS,
    asked,
    labels_by_id,
    opened_journal,
    read,
    run,
    save,
    sit,
    tickets,
)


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


def test_identical_rows_are_asked_once():
    save(tickets(3) * 2)
    assert len(asked(run("1 2 1"))) == 3
    assert all(row[4] for row in read())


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
