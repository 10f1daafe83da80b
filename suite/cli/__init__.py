"""The command line. A command imports what it needs when it runs, so that `--help` stays quick."""

import sys
import warnings
from typing import Any

import typer
from gymnasium.error import Error as GymnasiumError

from gymloom.cli import comparing, label, single, viewing
from gymloom.core.text import one_line
lazy from gymloom.benchmark.user_code import place_of

# What a user's mistake raises. Anything else is a fault in a program, and keeps its traceback.
MISTAKES = (ValueError, TypeError, OSError, MemoryError, ImportError, NotImplementedError, GymnasiumError)

app = typer.Typer(
    help="Gymnasium environments, compiled tabular agents, and comparisons between them.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("list")(single.list_names)
for command in (single.train, single.solve, viewing.watch, viewing.play):
    app.command()(command)
for command in (comparing.compare, comparing.report, comparing.tune, label.label):  # type: ignore[assignment]
    app.command()(command)


def _show_warning(message: Warning | str, *_: Any) -> None:
    print(f"gymloom: warning: {one_line(str(message))}", file=sys.stderr)


def _cause(error: Exception) -> str:
    """The error's message, and its place if that is in the user's own code."""
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}{place_of(error)}"
    return f"{error}{place_of(error)}"


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    sys.path.append("")  # as with `python -m`, so that `module:id` finds a module in this folder
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="gymloom", standalone_mode=False)
    except typer.Abort:  # the input ended at a prompt
        status = 1
    except (typer.TyperException, *MISTAKES) as error:
        print(f"gymloom: {one_line(_cause(error))}", file=sys.stderr)
        status = 2
    sys.exit(status or 0)
