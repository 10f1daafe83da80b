"""Resuming, after the sheet has changed."""

import re

import openpyxl
import pytest

from gymloom.data.table.reader import Table

from .desk import COPY, HEADER, asked, labels_by_id, read, run, save, tickets


def test_undo_reaches_into_an_earlier_sitting():
    save(tickets())
    first, second, _ = asked(run("1 2"))
    assert asked(run("u"))[1] == second
    assert labels_by_id() == {first - 1: "Billing"}
    assert "nothing to undo" in run("u u")
    assert labels_by_id() == {}


def test_the_spelling_given_once_outranks_the_sheets_in_later_sittings():
    save([[*row[:4], row[4].upper()] for row in tickets(labelled=2)])
    run("1")
    run("2", classes="")
    assert {row[5] for row in read()[1:]} == {"Billing", "Login"}
    assert sorted(labels_by_id().values()) == ["BILLING", "Billing", "LOGIN", "Login"]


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


@pytest.mark.parametrize("rounded", [lambda id: f"{id:.5E}", lambda id: str(id // 1000 * 1000)])
def test_answers_outlive_excels_rounding_of_long_ids(rounded):
    rows = [[880_000_000_000_000_001 + 7 * n, *row[1:]] for n, row in enumerate(tickets())]
    save(rows)
    run("1 2 1 2")
    given = [row[4] for row in read()]
    save([[rounded(id), *rest] for id, *rest in rows])
    assert "4 answers went to the one row that fits" in run("q")
    assert [row[4] for row in read()] == given


def test_a_deleted_rows_answer_does_not_go_to_a_similar_id():
    rows = [[880_000_000_000_000_001 + n, *row[1:]] for n, row in enumerate(tickets())]
    save(rows)
    first, _ = asked(run("1", "--id", "id"))
    rows[first - 2] = [880_000_000_000_000_000, "2024-04-01", "1.50", "Another ticket", ""]
    save(rows)
    assert f"once row {first}," in run("q", "--id", "id")


def test_each_sheet_has_its_own_answers_and_copy_and_can_be_renamed():
    book, rows = openpyxl.Workbook(), tickets(40)
    for title, part in [("May", rows[:20]), ("June", rows[20:])]:
        page = book.create_sheet(title)
        for row in [HEADER, *([n, *row[1:]] for n, row in enumerate(part))]:
            page.append(row)
    book.save("t.xlsx")
    run("1 2 1", "--sheet", "May", "--id", "id", file="t.xlsx")
    output = run("2", "--sheet", "June", "--id", "id", file="t.xlsx")
    assert "Labelled 1 of 20" in output
    assert "kept in" not in output
    assert sum(map(bool, Table("t.may-topic.labelled.xlsx", sheet="May").cells("topic"))) == 3
    book["May"].title = "Spring"
    book.save("t.xlsx")
    assert "Labelled 3 of 20" in run("", "--status", "--sheet", "Spring", file="t.xlsx")
