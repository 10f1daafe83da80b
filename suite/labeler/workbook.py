"""Writing cells into an Excel workbook.

openpyxl saves only what it understands: no shapes, few of a chart's settings, no formula's value. So a
workbook is edited as what it is, a zip of XML parts, and what needs no change keeps its bytes.
"""

import io
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.formula.translate import Translator
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import column_index_from_string, coordinate_to_tuple, get_column_letter, range_boundaries

Value = str | float | None
Edits = dict[int, dict[int, Value]]  # by row and then by column, both counted from 1

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
# What XML can't hold is spelt like _x001B_, and so is an underscore that would be mistaken for that.
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
FORMULA_TAG = re.compile(rb"<(\w+:)?f\b")
CHUNK = 2**16  # bytes parsed at a time
ROWS_GO_HERE = "\0"
DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'


def new_workbook(cells: Edits) -> bytes:
    """A workbook of one sheet with these cells."""
    book, buffer = Workbook(), io.BytesIO()
    book.save(buffer)
    package = _Package(buffer.getvalue())
    name = book.active.path.lstrip("/")
    package.edit(name)
    package.set_rows(name, _edited((Element("row", r=str(number)) for number in cells), cells, header=0))
    return package.save()


def edit_workbook(source: bytes, title: str, edits: Edits, header: int) -> bytes:
    """Change cells in existing rows of one sheet.

    New columns join a filter or table whose first row is `header`. Formulas keep their values in the rows
    that `edits` names, and elsewhere are left for the spreadsheet program to calculate.
    """
    package = _Package(source)
    (book_name,) = package.related("", "officeDocument").values()
    book = package.edit(book_name)
    entry = next(entry for entry in _all(book, "sheets", "sheet") if entry.get("name") == title)
    link = next(value for key, value in entry.items() if key.endswith(":id"))
    sheets = package.related(book_name, "worksheet")
    sheet_name = sheets.pop(link)
    for name in sheets.values():
        if FORMULA_TAG.search(package.archive.read(name)):
            package.set_rows(name, _edited(package.take_rows(name), {}, header=0))
    sheet = package.set_rows(sheet_name, _edited(package.take_rows(sheet_name), edits, header))
    _unmerge(sheet, edits)
    # Sorting by a filter or a table that stopped short of the new columns would part them from their rows.
    for area in _all(sheet, "autoFilter"):
        _widen(area, edits, header)
    for name in package.related(sheet_name, "table").values():
        _widen_table(package.edit(name), edits, header)
    for settings in _all(book, "calcPr"):
        settings.set("fullCalcOnLoad", "1")
    # This list of the cells with formulas may now be wrong, and Excel rebuilds a missing one.
    for link, name in package.related(book_name, "calcChain").items():
        package.remove(name, book_name, link)
    return package.save()


class _Package:
    """A zip of XML parts. Names keep their prefixes, which Excel refers to and ElementTree would rename."""

    def __init__(self, source: bytes) -> None:
        self.archive = ZipFile(io.BytesIO(source))
        self._changed: dict[str, Element] = {}
        self._names = dict.fromkeys(self.archive.namelist())
        self._rows: dict[str, list[bytes]] = {}

    def related(self, name: str, kind: str) -> dict[str, str]:
        """The parts of one kind that a part links to, by the link's id."""
        if (path := get_rels_path(name)) not in self._names:
            return {}
        links = get_dependents(self.archive, path)
        return {link.Id: link.Target for link in links if link.Type.endswith(f"/{kind}")}

    def _parse(self, name: str) -> Iterator[Element]:
        """Yield a part's root again and again as it grows."""
        builder, parser = TreeBuilder(), expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        document = builder.start("document", {})
        with self.archive.open(name) as part:
            while chunk := part.read(CHUNK):
                parser.Parse(chunk)
                yield from document
        parser.Parse(b"", True)
        self._changed[name] = document[0]

    def edit(self, name: str) -> Element:
        """A part's root, whose changes are saved."""
        list(self._parse(name))
        return self._changed[name]

    def take_rows(self, name: str) -> Iterator[Element]:
        """A sheet's rows, a few at a time, since its whole tree takes fifteen times its size."""
        for sheet in self._parse(name):
            for rows in _all(sheet, "sheetData"):
                yield from rows[:-1]
                del rows[:-1]
        yield from _all(self._changed[name], "sheetData", "row")

    def set_rows(self, name: str, rows: Iterable[Element]) -> Element:
        """Replace the rows of a sheet, and return the rest of it."""
        self._rows[name], corner = [], (1, 1)
        for row in rows:
            self._rows[name].append(_xml(row))
            for last in _all(row, "c")[-1:]:
                number, column = coordinate_to_tuple(last.attrib["r"])
                corner = number, max(corner[1], column)
        sheet = self._changed[name]
        (place,) = _all(sheet, "sheetData")
        place.clear()
        place.text = ROWS_GO_HERE
        for area in _all(sheet, "dimension"):
            area.set("ref", f"A1:{_address(*corner)}")
        return sheet

    def remove(self, name: str, owner: str, link: str) -> None:
        self._names.pop(name, None)
        types, links = self.edit("[Content_Types].xml"), self.edit(get_rels_path(owner))
        types[:] = [entry for entry in types if entry.get("PartName") != f"/{name}"]
        links[:] = [entry for entry in links if entry.get("Id") != link]

    def save(self) -> bytes:
        buffer = io.BytesIO()
        with ZipFile(buffer, "w", ZIP_DEFLATED) as copy:
            for name in self._names:
                if name in self._changed:
                    before, _, after = _xml(self._changed[name]).partition(ROWS_GO_HERE.encode())
                    copy.writestr(name, b"".join([DECLARATION, before, *self._rows.get(name, ()), after]))
                else:
                    copy.writestr(name, self.archive.read(name))
        return buffer.getvalue()


def _xml(element: Element) -> bytes:
    # A bare carriage return would be read as a line feed.
    return tostring(element, "unicode").replace("\r", "&#13;").encode()


def _prefix(element: Element) -> str:
    return element.tag[: element.tag.find(":") + 1]


def _all(parent: Element, name: str, *below: str) -> list[Element]:
    """The children with a name, or their children with the next one."""
    tag = _prefix(parent) + name
    found = [child for child in parent if child.tag == tag]
    return [lower for child in found for lower in _all(child, *below)] if below else found


def _edited(rows: Iterable[Element], edits: Edits, header: int) -> Iterator[Element]:
    number = 0
    replaced: dict[str | None, Translator] = {}
    for row in rows:
        number = int(float(row.get("r", number + 1)))
        changes, cells, column = edits.get(number, {}), {}, 0
        formula_tag = f"{_prefix(row)}f"
        for cell in _all(row, "c"):
            address = cell.attrib["r"] = cell.get("r") or _address(number, column + 1)
            column = column_index_from_string(address.rstrip("0123456789"))
            cells[column] = cell
            if (formula := next(cell.iter(formula_tag), None)) is not None:
                if number not in edits:  # a summary may count the labels, so its old value could be wrong
                    cell[:] = [formula]
                    cell.attrib.pop("t", None)
                # Filled-down cells only point to the first one's formula, and need their own if it goes.
                if column in changes and formula.get("t") == "shared" and formula.text:
                    replaced[formula.get("si")] = Translator(f"={formula.text}", address)
                elif first := replaced.get(formula.get("si")):
                    formula.text, formula.attrib = first.translate_formula(address)[1:], {}
        for column, value in changes.items():
            model = cells.get(column, cells.get(column - 1) if number == header else None)
            style = None if model is None else model.get("s")
            cells[column] = _cell(_prefix(row), number, column, value, style)
        row[:] = [*(cells[column] for column in sorted(cells)), *_all(row, "extLst")]
        row.attrib.pop("spans", None)
        yield row


def _address(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def _cell(prefix: str, row: int, column: int, value: Value, style: str | None) -> Element:
    if column > EXCEL_COLUMNS or (isinstance(value, str) and len(value) > EXCEL_CHARACTERS):
        raise ValueError(
            f"row {row} doesn't fit in an Excel sheet; run again with an --out that ends in .csv"
        )
    cell = Element(f"{prefix}c", {"r": _address(row, column)} | ({"s": style} if style else {}))
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        text = SubElement(SubElement(cell, f"{prefix}is"), f"{prefix}t", {"xml:space": "preserve"})
        text.text = _escaped(value)
    elif value is not None:
        SubElement(cell, f"{prefix}v").text = repr(value)
    return cell


def _escaped(text: str) -> str:
    return NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _unmerge(sheet: Element, edits: Edits) -> None:
    """A merged area shows only its first cell."""
    for areas in _all(sheet, "mergeCells"):
        areas[:] = [area for area in areas if not _is_edited(area, edits)]
        areas.attrib.pop("count", None)
        if not len(areas):
            sheet.remove(areas)


def _is_edited(area: Element, edits: Edits) -> bool:
    left, top, right, bottom = range_boundaries(area.attrib["ref"])
    rows = range(top or 1, (bottom or EXCEL_ROWS) + 1)
    return any((left or 1) <= column <= (right or column) for row in rows for column in edits.get(row, ()))


def _widen(area: Element, edits: Edits, header: int) -> list[str]:
    """Take in the new columns that adjoin an area, and return their names."""
    left, top, right, bottom = range_boundaries(area.get("ref", "A:A"))
    names = []
    while top == header and right and right + 1 in edits.get(header, ()):
        right += 1
        names.append(str(edits[header][right]))
        area.set("ref", f"{_address(top, left)}:{_address(bottom, right)}")
    for sorting in _all(area, "sortState") if names else ():
        area.remove(sorting)  # how the rows were last sorted, which names the old area
    return names


def _widen_table(table: Element, edits: Edits, header: int) -> None:
    if table.get("tableType", "worksheet") != "worksheet":  # a query defines its columns
        return
    for area in _all(table, "autoFilter"):
        _widen(area, edits, header)
    (columns,) = _all(table, "tableColumns")
    for name in _widen(table, edits, header):
        number = 1 + max(int(column.attrib["id"]) for column in columns)
        SubElement(columns, f"{_prefix(table)}tableColumn", id=str(number), name=_escaped(name))
        columns.set("count", str(len(columns)))
