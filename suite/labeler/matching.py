"""Finding each saved answer's row in a sheet that may have been sorted, extended or saved again."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cache

from gymloom.data.table.layout import fold
from gymloom.data.table.values import DATE, split_number
from gymloom.labeler.journal import Answer
from gymloom.labeler.task import Task


def match_answers(task: Task, answers: list[Answer]) -> dict[Answer, list[int]]:
    """Each answer's items: none if its row is gone, and several only where they can't be told apart.

    An answer given on another sheet of the workbook is left out, unless this sheet has the very same row.
    """
    find = cache(task.table.find)
    place_of = {name: place for place, name in enumerate(task.shown)}

    @cache
    def exact_index(names: tuple[str, ...]) -> dict[tuple[str, ...], list[int]]:
        places = [place_of[name] for name in names]
        index = defaultdict(list)
        for item, cells in enumerate(task.contents):
            index[tuple(cells[place] for place in places)].append(item)
        return index

    @cache
    def loose_index(name: str) -> dict[Hashable, set[int]]:
        index: dict[Hashable, set[int]] = defaultdict(set)
        for (cell,), items in exact_index((name,)).items():
            index[_as_resaved(cell)].update(items)
        return index

    def agreeing(name: str, cell: str, may_round: bool) -> set[int]:
        index = loose_index(name)
        forms = _roundings(cell) if may_round else [cell]
        return next((index[key] for key in map(_as_resaved, forms) if key in index), set())

    def match(answer: Answer) -> list[int]:
        cells = {name: cell for old, cell in answer.cells.items() if (name := find(old) or "") in place_of}
        id = task.id or (answer.id and find(answer.id))
        key = {id: cells[id]} if id and cells.get(id) else cells
        items = exact_index(tuple(key)).get(tuple(key.values()), []) if key else []
        if items and len(key) == len(answer.cells):
            return items
        if not items and any(key.values()):
            # A rounded id is shared by many rows, so it counts only beside other cells.
            choices = [agreeing(name, cell, may_round=len(key) > 1) for name, cell in key.items() if cell]
            items = sorted(set.intersection(*sorted(choices, key=len)))
        return items if len({task.contents[item] for item in items}) == 1 else []

    matches = {answer: match(answer) for answer in answers}
    return {
        answer: items
        for answer, items in matches.items()
        if answer.sheet not in task.table.grid.other_sheets or (items and is_as_asked(task, answer, items[0]))
    }


def is_as_asked(task: Task, answer: Answer, item: int) -> bool:
    """Whether the item still has every cell that was shown."""
    return not Counter(answer.cells.values()) - Counter(task.contents[item])


def _roundings(cell: str) -> list[str]:
    """A cell, and for a long number what Excel makes of it: 15 digits and zeros, or 1.23457E+17."""
    if not re.fullmatch(r"[1-9][0-9]{11,29}", cell):
        return [cell]
    return [cell, cell[:15].ljust(len(cell), "0"), f"{int(cell):.5E}"]


def _as_resaved(cell: str) -> Hashable:
    """What survives when a spreadsheet opens and saves a CSV: not zeros, seconds or the order of a date."""
    if DATE.fullmatch(cell):
        return tuple(sorted(filter(None, (int(part) % 2000 for part in re.findall(r"\d+", cell)[:5]))))
    if numeral := split_number(cell):
        whole, _, fraction = numeral.digits.replace(",", ".").partition(".")
        return numeral._replace(digits=f"{whole.lstrip('0')}.{fraction.rstrip('0')}")
    return fold(cell)
