"""Reading a layout, as people type one, into an array of letters."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy from scipy.ndimage import label

FLOOR, WALL, START, GOAL, PIT, CLIFF = b".#SGXC"
MAX_CELLS = 25_000_000
LEGEND = ". floor, # wall, S start, G goal, X pit, C cliff"

Layout = str | os.PathLike[str] | Sequence[str]

_UNKNOWN = re.compile(r"[^.#SGXCFHsgxcfh]")
_FILE_NAME = re.compile(r".+\.(txt|map|csv)")
_CANONICAL = bytes.maketrans(b"FHsgxcfh", b".XSGXC.X")
# One letter a cell with a separator between, as a spreadsheet saves a map.
_SEPARATED = re.compile(r"[^\s,;](?:(?: *[,;\t] *| )[^\s,;])+")


def read_layout(path: os.PathLike[str] | str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save the layout as UTF-8") from error


def parse_layout(layout: Layout) -> np.ndarray:
    """Return a read-only (height, width) array of the letters' codes."""
    if isinstance(layout, str) and _FILE_NAME.fullmatch(layout):
        raise ValueError(f"a string is read as the layout itself; for a file, pass pathlib.Path({layout!r})")
    rows = _rows(read_layout(layout) if isinstance(layout, os.PathLike) else layout)
    if not rows:
        raise ValueError(f"the layout is empty; draw it with: {LEGEND}")
    width = len(rows[0])
    if len(rows) * width > MAX_CELLS:
        raise ValueError(f"the layout has {len(rows) * width:,} cells; the limit is {MAX_CELLS:,}")
    for number, row in enumerate(rows, 1):
        if unknown := _UNKNOWN.search(row):
            raise ValueError(
                f"the layout has the unknown letter {unknown.group()!r} at row {number}, "
                f"column {unknown.start() + 1}; use: {LEGEND}"
            )
        if len(row) != width:
            raise ValueError(
                f"the layout is ragged at row {number}, column {min(len(row), width) + 1}: "
                f"that row has {len(row)} cells and row 1 has {width}"
            )
    letters = "".join(rows).encode().translate(_CANONICAL)
    if START not in letters:
        raise ValueError("the layout has no start; mark at least one cell with S")
    return np.frombuffer(letters, np.uint8).reshape(len(rows), width)


def as_rows(cells: np.ndarray) -> list[str]:
    """The inverse of `parse_layout`."""
    return [row.tobytes().decode() for row in cells]


def is_solvable(cells: np.ndarray) -> bool:
    """Whether, without wind, each start has a way to a goal."""
    regions, _ = label(np.isin(cells, [FLOOR, START, GOAL]))
    return bool(np.isin(regions[cells == START], regions[cells == GOAL]).all())


def _rows(layout: str | Sequence[str]) -> list[str]:
    try:
        text = layout if isinstance(layout, str) else "\n".join(map(_as_text, layout))
    except TypeError:
        raise TypeError("layout must be a list of rows, one multi-line string, or a Path") from None
    rows = [row for line in text.lstrip("\ufeff").splitlines() if (row := line.strip())]
    if all(_SEPARATED.fullmatch(row) for row in rows):
        return [re.sub(r"[\s,;]", "", row) for row in rows]
    return rows


def _as_text(row: str | Sequence[str] | np.ndarray) -> str:
    if isinstance(row, str):
        return row
    return "".join(row.astype(str) if isinstance(row, np.ndarray) else row)  # FrozenLake's `desc` is bytes
