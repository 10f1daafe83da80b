"""The one progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress(description: str, total: float, *, show: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done so far. The bar goes to standard error."""
    if not show:
        yield lambda done: None
        return
    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda done: bar.update(task, completed=done)
