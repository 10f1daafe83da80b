import csv
import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gymloom.data.table.reader import Table, load_table, read_table

CLEAN = """\
name,price,sold,note
pen,1.5,2024-01-31,"blue, with a cap"
ink,1234.25,2024-02-01,black
pad,-3,2024-03-02,
cap,,2024-12-25,for the pen
"""
SEMICOLONS = """\
name;price;sold;note
pen;1,5;31.01.2024;blue, with a cap
ink;1.234,25;01.02.2024;black
pad;-3;02.03.2024;
cap;;25.12.2024;for the pen
"""
EXPECTED = pd.DataFrame(
    {
        "name": pd.array(["pen", "ink", "pad", "cap"], dtype="string"),
        "price": [1.5, 1234.25, -3, np.nan],
        "sold": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-02", "2024-12-25"]).as_unit("us"),
        "note": pd.array(["blue, with a cap", "black", None, "for the pen"], dtype="string"),
    }
)


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def column(save):
    def column(cells, separator="\t", **options):
        lines = [f"{cell}{separator}word" for cell in ["x", *cells]]
        return read_table(save("\n".join(lines)), **options)["x"]

    return column


SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Sales, first quarter\n\n" + CLEAN,
    "padded title": "Sales;;;\n;;;\n" + SEMICOLONS,
    "export details": "# Exported: 2024-05-01\nSource:,shop\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "group names": "Item,Sale,,Other\n" + CLEAN,
    "units": CLEAN.replace("note\n", "note\n,EUR,,\n"),
    "totals": CLEAN + "Total,1232.75,,\n",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "blank rows": CLEAN.replace("ink", "\n  \n,,,\nink") + ",,,\n\n",
    "header repeated": CLEAN.replace("pad", "name,price,sold,note\npad"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces after separators": CLEAN.replace(", ", "~").replace(",", ", ").replace("~", ", "),
    "last cells left off": CLEAN.replace("02,\n", "02\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_table_reads_the_same(save, spelling):
    pd.testing.assert_frame_equal(read_table(save(SPELLINGS[spelling])), EXPECTED)


def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet("Sales")
    for row in [["Sales"], [], list(EXPECTED), *EXPECTED.astype(object).to_numpy().tolist()]:
        page.append([None, *(None if pd.isna(cell) else cell for cell in row)])
    book.save(path := tmp_path / "book.XLSX")
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)
    assert Table(path).row_numbers == [4, 5, 6, 7]
    with pytest.raises(ValueError, match="did you mean 'Sales'"):
        read_table(path, sheet="sales")


def test_a_workbook_shows_padded_numbers_and_keeps_three_decimals(tmp_path):
    book = openpyxl.Workbook()
    for row in [["code", "size", "typed"], [123, 1.234, "1,5"], [7, 2.345, "2,5"]]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save(path := tmp_path / "book.xlsx")
    assert Table(path).cells("code") == ["00123", "7"]
    assert read_table(path)["size"].tolist() == [1.234, 2.345]


def test_a_workbooks_stored_numbers_say_nothing_about_the_typed_ones(tmp_path):
    book = openpyxl.Workbook()
    for row in [["stored", "mixed", "typed"], [12.25, 1.234, "1.200"], [0.5, "2,5", "7"], [1, 7.25, "8"]]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read_table(path).to_numpy().T.tolist() == [[12.25, 0.5, 1], [1.234, 2.5, 7.25], [1200, 7, 8]]


def test_a_workbooks_carriage_returns_are_not_spelt_out(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], ["one_x000D_\ntwo", "plan_x2024_final"]]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert Table(path).rows == [["one\r\ntwo", "plan_x2024_final"]]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "5"], [1.234, 5]),
        (["(5)", "6-", "−7", "１２"], [-5, -6, -7, 12]),
        (["$1.50", "-$2", "1e3"], [1.5, -2, 1000]),
        (["5 kg", "n/a", "#DIV/0!", "7 kg"], [5, np.nan, np.nan, 7]),
    ],
)
def test_numbers_as_people_type_them(column, cells, numbers):
    np.testing.assert_array_equal(column(cells), numbers)


def test_a_cell_that_is_read_as_empty_is_named(column):
    with pytest.warns(UserWarning, match="row 4, column 'x': 'about 3'"):
        np.testing.assert_array_equal(column(["1", "2", "about 3", "4"]), [1, 2, np.nan, 4])


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=8), st.booleans(), st.booleans())
def test_numbers_survive_either_mark_and_grouping(tmp_path_factory, numbers, comma, grouped):
    cells = [format(number, ",.2f" if grouped else ".2f") for number in numbers]
    cells = [cell.translate(str.maketrans(".,", ",.")) if comma else cell for cell in cells]
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    path.write_text("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    assert read_table(path)["x"].tolist() == [float(f"{number:.2f}") for number in numbers]


@pytest.mark.parametrize(
    "cells",
    [["00123", "124"], ["12345678901234567", "2"], ["3.11.10", "3.12.10"], ["5 kg", "7 lb"], ["None", "NA"]],
)
def test_codes_stay_as_typed(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024 15:30", "31/01/2024"],
        ["2/1/24 3:30 PM", "1/31/24"],
        ["1 Feb 2024 15:30", "January 31, 2024"],
        ["2024-02-01T21:00:00+05:30", "2024/01/31"],
    ],
)
def test_dates_as_people_type_them(column, cells):
    assert column(cells).tolist() == [datetime(2024, 2, 1, 15, 30), datetime(2024, 1, 31)]


def test_an_ambiguous_cell_is_named_and_an_option_settles_it(column):
    with pytest.raises(ValueError, match=r"row 3, column 'x': '1\.234' .* --decimal"):
        column(["7", "1.234"], ";")
    assert column(["7", "1.234"], ";", decimal="comma").tolist() == [7, 1234]
    with pytest.raises(ValueError, match=r"row 2, column 'x': '01/02/2024' .* --dates"):
        column(["01/02/2024"])
    assert column(["01/02/2024"], dates="month-first")[0] == datetime(2024, 1, 2)


def test_a_column_with_both_date_orders_proves_neither(column):
    cells = ["31/01/2024", "01/30/2024", "01/02/2024"]
    assert column(cells[:2]).dt.day.tolist() == [31, 30]
    with pytest.raises(ValueError, match=r"row 4, column 'x': '01/02/2024' .* --dates"):
        column(cells)
    assert column(cells, dates="month-first").dt.day.tolist() == [31, 30, 2]


def test_another_column_settles_the_decimal_mark(save):
    assert read_table(save("a;b\n1.234;0,5\n7;1,5\n"))["a"].tolist() == [1234, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1.5,2.5,a\n3,4,b\n", "row 1 looks like data"),
        ('a,b\nx,y\n"open,y\nx,y\n', "row 3: a cell opens a quote"),
        ("text,label\nfine,a\nwell, this, has, many, commas,b\nfine,a\n", "row 3 has 6 cells"),
    ],
)
def test_a_broken_file_gets_a_message_that_names_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(text))


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not an Excel"), ("a.xls", "save it as .xlsx")])
def test_other_formats_are_refused(save, name, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(CLEAN, name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save("a,b\ncafé,thé\n", encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)["a"][0] == "café"


def test_unpaired_quotes_are_text_in_a_tsv(save):
    assert Table(save('a\tb\n"Great" pen\tx\n"so so\ty\n')).cells("a") == ['"Great" pen', '"so so']


def test_blank_and_repeated_names_are_made_distinct(save):
    assert list(read_table(save(",a,A,\n0,x,y,\n1,x,y,\n"))) == ["column 1", "a", "A (3)"]


@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=12), min_size=1, max_size=6))
def test_any_text_comes_back_as_typed(tmp_path_factory, cells):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["n", "text"], *enumerate(cells)])
    path = tmp_path_factory.mktemp("text") / "table.csv"
    path.write_bytes(buffer.getvalue().encode())
    table = Table(path, separator=",", header=1)
    assert table.cells("text") == cells
    assert len(table.frame(["text"])) == len(cells)


def test_load_table_keeps_labelled_rows_and_feature_columns(save):
    labels = ["None", "NA", "0", "-1", "", " spam ", "Spam", "Spam", "'=1+1"]
    rows = "".join(f"T{row},{row}.5,,{label},x\n" for row, label in enumerate(labels))
    X, y = load_table(save("id,size,blank,My Label,my_label_predicted\n" + rows), "my_label")
    assert list(X) == ["size"]
    assert X["size"].tolist() == [0.5, 1.5, 2.5, 3.5, 5.5, 6.5, 7.5, 8.5]
    assert y.tolist() == ["None", "NA", "0", "-1", "Spam", "Spam", "Spam", "=1+1"]
    with pytest.raises(ValueError, match="did you mean 'price'"):
        load_table(save(CLEAN), "prize")
