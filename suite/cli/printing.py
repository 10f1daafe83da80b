"""Tables in the terminal."""

from collections.abc import Iterable, Sequence

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from gymloom.core.text import one_line


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], n_left: int, title: str = "") -> None:
    """The first `n_left` columns are aligned left and the rest right. No cell is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, column in enumerate(columns):
        table.add_column(column, justify="left" if place < n_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    if title:
        console.print(Text(one_line(title), style="bold"))
    console.print(table)
    console.print()
