"""Everything that the labeler prints. A user's text is only ever printed through `plain`."""

import difflib
import io
import re
import sys
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gymloom.core.text import plain
from gymloom.data.table.kinds import CATEGORY, IDENTIFIER, TEXT
from gymloom.labeler.classes import Classes
from gymloom.labeler.journal import Answer
from gymloom.labeler.task import Task
lazy from gymloom.labeler.sitting import Sitting, Status

MOST_LISTED = 10
FEWEST_AUDITS_SHOWN = 4
LINES_AROUND_A_ROW = 10
HELP = """\
A number chooses its class. Anything else ends with Enter:
  a class name   an existing class (Tab completes it) or a new one
  s, or →        skip this row
  u, or ←        undo the last answer, as often as you like
  m              show all of a long row
  q, or Ctrl-C   quit and write the labelled copy
Put a name in quotes if it could be taken for a key: "s", "2FA"."""


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def _brief(text: str, length: int = 40) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


class Screen:
    def __init__(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        self.console = Console(markup=False, emoji=False, highlight=False)

    def say(self, text: str = "", style: str = "") -> None:
        self.console.print(Text(plain(text), style), soft_wrap=not self.console.is_terminal)

    def wait(self, text: str) -> None:
        """Say what a pause is for, if a person is watching."""
        if self.console.is_terminal:
            self.say(f"{text}…", "dim")

    def _grid(self, rows: Iterable[tuple[str, Text]]) -> None:
        grid = Table.grid(padding=(0, 2), pad_edge=True)
        grid.add_column(style="cyan", no_wrap=True)
        grid.add_column(overflow="fold")
        for name, value in rows:
            grid.add_row(Text(plain(_brief(name, 24))), value)
        self.console.print(grid)

    def introduce(self, task: Task) -> None:
        table = task.table
        sheet = f", sheet {table.grid.sheet!r}" if table.grid.sheet else ""
        header = f" below the header in row {table.header_index + 1}" if table.header_index else ""
        self.say(f"{table.path}{sheet}: {counted(len(table.rows), 'row')}{header}", "bold")
        self._grid((name, _treatment(task, name)) for name in dict.fromkeys([*table.positions, task.column]))
        for what in dict.fromkeys(table.other_rows.values()):
            numbers = [str(index + 1) for index, other in table.other_rows.items() if other == what]
            self.say(f"Not data: row {_brief(', '.join(numbers))} ({what}).")
        if repeats := len(table.rows) - len(task.rows):
            self.say(f"Identical rows are asked once and share their label ({counted(repeats, 'repeat')}).")

    def mismatches(self, sitting: Sitting, *, everything: bool) -> None:
        task = sitting.task
        conflicts = [
            f"row {task.row_number(item)}: you answered {answer.label!r}, and "
            f"{'the sheet says' if task.labels[item] else 'later'} {label!r}"
            for answer, item, label in sitting.conflicts
        ]
        vanished = [f"once row {a.row}, {a.label!r}: {_summary(a)}" for a in sitting.vanished]
        for heading, lines in [
            ("Conflicts, in which the second label is used", conflicts),
            ("Answers whose row has changed or gone", vanished),
        ]:
            if lines:
                self.say(f"{heading} ({len(lines):,}, all kept in {sitting.journal.path.name}):", "yellow")
                for line in lines if everything else lines[:MOST_LISTED]:
                    self.say(f"  {line}")
                if not everything and len(lines) > MOST_LISTED:
                    self.say(f"  and {len(lines) - MOST_LISTED:,} more, which --status lists")
        if sitting.altered:
            numbers = ", ".join(map(str, sorted(map(task.row_number, sitting.altered))))
            self.say(
                f"{counted(len(sitting.altered), 'answer')} went to the one row that fits, though its cells "
                f"were reformatted, filled in or removed: row {numbers if everything else _brief(numbers)}"
            )
        for names in sitting.classes.lookalikes():
            self.say(
                f"{' and '.join(map(repr, names))} are separate classes, though they look alike.", "yellow"
            )
        ids = [name for name, why in task.left_out.items() if why == IDENTIFIER]
        if vanished and ids and not task.id:
            self.say(f"If those rows were edited, --id {ids[0]!r} finds them again.", "yellow")

    def row(self, task: Task, item: int, *, whole: bool = False) -> None:
        """A row's filled cells. Unless `whole`, they are cut so that the row fits on the screen."""
        copies = len(task.rows[item]) - 1
        title = f"Row {task.row_number(item)}" + (
            f" and {counted(copies, 'identical row')}" if copies else ""
        )
        self.say()
        self.console.rule(Text(title, "bold"), align="left", style="dim")
        cells = {
            name: re.sub(r"\n\s*\n", "\n", plain(cell)) for name, cell in task.cells(item).items() if cell
        }
        values = {name: Text(cell, "" if name in task.kinds else "dim") for name, cell in cells.items()}
        if not whole and self.console.is_terminal:
            room = self.console.height - LINES_AROUND_A_ROW
            values = _likeliest_to_matter(task, values, room)
            self._shorten(values, room)
        self._grid(values.items())
        if left_off := len(cells) - len(values):
            self.say(f"  … m shows {counted(left_off, 'more column')}", "yellow")

    def _shorten(self, values: dict[str, Text], room: int) -> None:
        width = max(10, self.console.width - 6 - min(24, max(map(cell_len, values), default=0)))
        wrapped = {
            name: value[: width * self.console.height].wrap(self.console, width)
            for name, value in values.items()
        }
        for place, name in enumerate(sorted(wrapped, key=lambda name: len(wrapped[name]))):
            lines, share = wrapped[name], max(4, room // (len(wrapped) - place))
            if len(lines) > share:
                values[name] = Text("\n").join([*lines[: share - 1], Text("… m shows the rest", "yellow")])
            room -= min(len(lines), share)

    def choices(self, classes: Classes, status: Status) -> None:
        self.say()
        line = Text()
        for key, name in classes.by_key().items():
            entry = Text.assemble(
                (f" {key} ", "reverse"), f" {plain(_brief(name))} ", (f"({status.counts[name]:,})", "dim")
            )
            if line and line.cell_len + entry.cell_len > self.console.width:
                self.console.print(line)
                line = Text()
            line += entry + "  "
        self.console.print(line or "There are no classes yet.")
        self.say("Type, then Enter:  a class name   s skip   u undo   q quit   ? help", "dim")

    def progress(self, status: Status) -> None:
        parts = [f"{status.counts.total():,} labelled"]
        if (estimate := status.estimate).n >= FEWEST_AUDITS_SHOWN:
            parts.append(f"accuracy {estimate.accuracy:.0%} ({estimate.low:.0%} to {estimate.high:.0%})")
        if status.changed is not None:
            parts.append(f"{status.changed / status.n_rows:.1%} of predictions changed lately")
        self.say(", ".join(parts), "dim")

    def status(self, classes: Classes, status: Status) -> None:
        skipped = f", {status.skipped:,} skipped" if status.skipped else ""
        self.say()
        self.say(f"Labelled {status.counts.total():,} of {counted(status.n_rows, 'row')}{skipped}", "bold")
        if classes.names:
            width = len(f"{max(status.counts.values(), default=0):,}")
            self._grid((name, Text(f"{status.counts[name]:>{width},}")) for name in classes.names)
        if len(status.counts) == 1:
            self.say(f"Every label is {min(status.counts)!r}. Predictions need a second class.")
        elif (estimate := status.estimate).n:
            interval = f"95% interval {estimate.low:.0%} to {estimate.high:.0%}"
            self.say(
                f"Accuracy: {estimate.accuracy:.0%} ({interval}), from {counted(estimate.n, 'audit row')}"
            )
        elif status.counts.total() < status.n_rows:
            self.say("Accuracy: unknown until you answer some audit rows, which are one question in five")
        if status.changed is not None:
            self.say(
                f"Predictions changed by the last {counted(status.since, 'label')}: {status.changed:,} "
                f"({status.changed / status.n_rows:.1%})"
            )


def _likeliest_to_matter(task: Task, values: dict[str, Text], room: int) -> dict[str, Text]:
    """If there are more cells than lines, the texts and then the other features, with room left to read them."""
    if len(values) <= room:
        return values
    ranked = sorted(values, key=lambda name: (task.kinds.get(name) != TEXT, name not in task.kinds))
    kept = ranked[: max(4, room * 2 // 3)]
    return {name: value for name, value in values.items() if name in kept}


def _summary(answer: Answer) -> str:
    return _brief(" | ".join(_brief(cell) for cell in answer.cells.values() if cell), 100)


def _treatment(task: Task, name: str) -> Text:
    if name == task.column:
        close = difflib.get_close_matches(name, task.shown, n=1, cutoff=0.75) if task.is_new_column else []
        note = f" (did you mean {close[0]!r}?)" if close else ""
        return Text(
            plain(f"the labels, in a new column{note}" if task.is_new_column else "the labels"), "bold"
        )
    if name in task.left_out:
        return Text(f"left out: {task.left_out[name]}", "dim")
    kind, typed = task.kinds[name], task.typed[name]
    parts = [f"{kind} ({counted(typed.values.nunique(), 'value')})" if kind == CATEGORY else kind]
    if empty := int(typed.values.isna().sum()) - len(typed.misfits):
        parts.append(f"{empty:,} empty")
    if typed.misfits:
        row = typed.misfits[0]
        example = f"{_brief(task.table.cells(name)[row])!r} in row {task.table.row_numbers[row]}"
        parts.append(f"{counted(len(typed.misfits), 'other cell')} taken as empty, such as {example}")
    return Text(plain(", ".join(parts)))
