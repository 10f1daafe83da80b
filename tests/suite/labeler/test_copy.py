"""The labelled copy."""

from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from .desk import COPY, HEADER, asked, labels_by_id, read, run, save, tickets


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


CELLS = st.one_of(
    st.text(st.characters(codec="utf-8"), max_size=6),
    st.sampled_from(
        ["007", "=A1", "a\r\nb", " x ", '"', "_x000D_", "1,5", "1e5", "31/01/2024", "9" * 18, "NA"]
    ),
)


@settings(max_examples=30)
@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=3, max_size=6),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([["t.csv", "a.csv"], ["t.csv", "a.xlsx", "b.xlsx"]]),
)
def test_no_cell_of_any_table_changes_on_its_way_to_a_copy(tmp_path_factory, cells, separator, files):
    rows = [[f"ticket {n}", *row] for n, row in enumerate(cells)]
    options = ["--header", "1", "--separator", separator, "--decimal", "point", "--dates", "day-first"]
    with chdir(tmp_path_factory.mktemp("trip")):
        save(rows, ["body", "a", "b"], delimiter=separator)
        for source, copy in pairwise(files):
            run("1 2", "--out", copy, *options, file=source)
        if copy.endswith(".csv"):
            found = read(copy, delimiter=separator)
        else:
            page = openpyxl.load_workbook(copy).active
            found = [[unescape(str(cell or "")) for cell in row] for row in page.values]
    assert [row[:3] for row in found[1:]] == rows
    assert found[0] == ["body", "a", "b", "topic", "topic_predicted", "topic_confidence"]
    assert {row[3] for row in found[1:]} >= {"Billing", "Login"}


def test_a_workbooks_small_numbers_stay_numbers_in_a_csv():
    book = openpyxl.Workbook()
    for row in [HEADER, *([*row[:2], -1e-7, *row[3:]] for row in tickets())]:
        book.active.append(row)
    book.save("t.xlsx")
    run("1 2", "--out", "copy.csv", file="t.xlsx")
    assert float(read("copy.csv")[1][2]) == -1e-7
