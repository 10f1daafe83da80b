"""A workbook's copy, read back with openpyxl and as a zip."""

import io
import re
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from gymloom.labeler.workbook import edit_workbook

from .desk import HEADER, run, tickets

SHEET = "xl/worksheets/sheet1.xml"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def parts(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def packed(parts):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def with_rows(rows):
    """The parts of a workbook whose sheet has this XML for its rows."""
    openpyxl.Workbook().save(buffer := io.BytesIO())
    return parts(buffer) | {SHEET: f'<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData></worksheet>'}


def edited(parts, edits):
    return io.BytesIO(edit_workbook(packed(parts), "Sheet", edits, header=1))


def book_of_tickets(n=60):
    book = openpyxl.Workbook()
    for row in [HEADER, *tickets(n)]:
        book.active.append(row)
    return book


def test_charts_and_other_sheets_keep_their_bytes():
    book, chart = book_of_tickets(600), BarChart()
    chart.add_data(Reference(book.active, 3, 2, 3, 9))
    book.active.add_chart(chart, "K2")
    book.create_sheet("Notes")["A1"] = "Ask the help desk"
    book.save("t.xlsx")
    run("1 2", file="t.xlsx")
    before, after = parts("t.xlsx"), parts("t.topic.labelled.xlsx")
    assert {name for name in before | after if before[name] != after[name]} == {SHEET, "xl/workbook.xml"}
    page = openpyxl.load_workbook("t.topic.labelled.xlsx").active
    assert len(page._charts) == 1
    assert '<dimension ref="A1:G601"' in after[SHEET]
    assert [list(row[:4]) for row in page.values][1:] == [row[:4] for row in tickets(600)]


@pytest.mark.parametrize("kind", ["filter", "table"])
def test_new_columns_join_a_filter_or_table_and_look_like_the_others(kind):
    page = (book := book_of_tickets()).active
    page["E1"].font = Font(bold=True)
    if kind == "table":
        page.add_table(Table(displayName="Tickets", ref="A1:E61"))
    else:
        page.auto_filter.ref = "A1:E61"
    book.save("t.xlsx")
    run("1 2", file="t.xlsx")
    page = openpyxl.load_workbook("t.topic.labelled.xlsx").active
    assert page["G1"].font.bold
    if kind == "table":
        table = page.tables["Tickets"]
        assert (table.ref, table.autoFilter.ref) == ("A1:G61", "A1:G61")
        assert table.column_names == [cell.value for cell in page[1]]
    else:
        assert page.auto_filter.ref == "A1:G61"


def test_damage_outside_the_sheet_is_named_and_a_csv_copy_still_works():
    (book := book_of_tickets()).active.add_table(Table(displayName="Tickets", ref="A1:E61"))
    book.save("t.xlsx")
    Path("t.xlsx").write_bytes(packed(parts("t.xlsx") | {"xl/tables/table1.xml": "<table"}))
    with pytest.raises(ValueError, match=r"t\.xlsx is damaged .* \.csv"):
        run("1 2", file="t.xlsx")
    assert "Labelled 2 of 60" in run("q", "--out", "copy.csv", file="t.xlsx")


def test_values_of_formulas_and_long_numbers_are_kept():
    source = with_rows(
        '<row r="1"><c r="A1"><f>1+2</f><v>3</v></c><c r="B1"><v>880000000000000123</v></c>'
        '<c r="C1"><v>0.30000000000000004</v></c></row>'
    )
    page = openpyxl.load_workbook(edited(source, {1: {4: "x"}}), data_only=True).active
    assert list(page.values) == [(3, 880_000_000_000_000_123, 0.1 + 0.2, "x")]


def test_a_summary_is_calculated_again_and_never_shows_its_old_value():
    count = '<row r="2"><c r="A2"><f>COUNTA(Sheet!B:B)</f><v>77</v></c></row>'
    (book := openpyxl.Workbook()).create_sheet("Summary")
    book.save("t.xlsx")
    source = parts("t.xlsx")
    source[SHEET] = source["xl/worksheets/sheet2.xml"] = with_rows('<row r="1"/>' + count)[SHEET]
    copy = edited(source, {1: {2: "label"}})
    assert [page["A2"].value for page in openpyxl.load_workbook(copy)] == ["=COUNTA(Sheet!B:B)"] * 2
    assert [page["A2"].value for page in openpyxl.load_workbook(copy, data_only=True)] == [None, None]


def test_a_filled_down_formula_outlives_its_first_cell():
    source = with_rows(
        '<row r="1"><c r="B1"><f t="shared" ref="B1:B2" si="0">A1+$A$1</f></c></row>'
        '<row r="2"><c r="B2"><f t="shared" si="0"/></c></row>'
    )
    source["xl/calcChain.xml"] = f'<calcChain xmlns="{MAIN}"><c r="B1" i="1"/></calcChain>'
    for name, end, entry in [
        ("[Content_Types].xml", "</Types>", '<Override PartName="/xl/calcChain.xml" ContentType="chain"/>'),
        (
            "xl/_rels/workbook.xml.rels",
            "</Relationships>",
            '<Relationship Id="c" Type="a/calcChain" Target="calcChain.xml"/>',
        ),
    ]:
        source[name] = source[name].replace(end, entry + end)
    copy = edited(source, {1: {2: "label"}})
    assert [cell.value for cell in openpyxl.load_workbook(copy).active["B"]] == ["label", "=A2+$A$1"]
    assert "calcChain" not in str(parts(copy))


def test_a_sheet_with_prefixes_and_no_addresses_is_edited_in_place():
    source = with_rows("<row><c><v>1</v></c><c/><c><v>3</v></c></row><row><c><v>4</v></c></row>")
    source[SHEET] = re.sub("<(/?)", r"<\1x:", source[SHEET]).replace("xmlns", 'xmlns:unused="a" xmlns:x')
    copy = edited(source, {1: {2: "two"}, 2: {3: 0.5}})
    assert list(openpyxl.load_workbook(copy).active.values) == [(1, "two", 3), (4, None, 0.5)]
    assert 'xmlns:unused="a"' in parts(copy)[SHEET]


def test_only_the_merged_areas_that_would_hide_a_label_are_split():
    book = book_of_tickets(4)
    for area in ("E2:E3", "A4:A5"):
        book.active.merge_cells(area)
    book.save("t.xlsx")
    page = openpyxl.load_workbook(edited(parts("t.xlsx"), {3: {5: "Login"}})).active
    assert (str(page.merged_cells), page["E3"].value) == ("A4:A5", "Login")
