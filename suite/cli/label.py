"""`gymloom label`."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

lazy from gymloom.core.seeds import resolve_seed
lazy from gymloom.data.table.reader import Table
lazy from gymloom.labeler.dialogue import ask_questions, say_finished
lazy from gymloom.labeler.journal import Journal
lazy from gymloom.labeler.output import output_path, write_output
lazy from gymloom.labeler.screen import Screen, counted
lazy from gymloom.labeler.sitting import Sitting
lazy from gymloom.labeler.task import Task


def label(
    file: Annotated[Path, Argument(help="A CSV, TSV or Excel file. It is never changed.")],
    column: Annotated[str, Option(metavar="NAME", help="The label column, which need not exist yet.")],
    out: Annotated[
        Path | None, Option(help="The labelled copy (.csv, .tsv or .xlsx). By default, beside the input.")
    ] = None,
    suggest: Annotated[
        int | None, Option(metavar="N", min=1, help="Print the N rows most worth labelling, and exit.")
    ] = None,
    status: Annotated[bool, Option("--status", help="Print the progress and accuracy, and exit.")] = False,
    budget: Annotated[int | None, Option(metavar="N", min=1, help="Stop after N new labels.")] = None,
    ask_skipped: Annotated[bool, Option("--ask-skipped", help="Ask about skipped rows again.")] = False,
    answers: Annotated[
        Path | None, Option(help="Where answers are kept. By default, FILE.answers.jsonl.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes the choice of rows.")] = 0,
    id: Annotated[
        str | None, Option(metavar="NAME", help="Recognise rows by this column, not their contents.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(metavar="A,B", help="Learn from just these columns.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="A,B", help="Don't learn from these columns.")] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="Class names, in their keys' order.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="By default, the fullest sheet.")] = None,
    header: Annotated[int | None, Option(metavar="ROW", min=1, help="The row of column names.")] = None,
    separator: Annotated[str | None, Option(help="One of , ; | tab")] = None,
    decimal: Annotated[str | None, Option(help="point or comma")] = None,
    dates: Annotated[str | None, Option(help="day-first or month-first")] = None,
    encoding: Annotated[str | None, Option(help="By default, UTF-8.")] = None,
) -> None:
    """Label the rows of a table that teach a model most, and let it predict the rest."""
    seed, screen = resolve_seed(seed, "--seed"), Screen()
    screen.wait(f"Reading {file}")
    table = Table(
        file, sheet=sheet, header=header, separator=separator, decimal=decimal, dates=dates, encoding=encoding
    )

    def names(options: list[str] | None) -> list[str]:
        lists = (
            [text] if table.find(text) else next(csv.reader([text], skipinitialspace=True), [])
            for text in options or []
        )
        return [name for listed in lists for name in listed if name.strip()]

    task = Task(table, column, id, names(features), names(ignore))
    journal = Journal(answers or Path(f"{file.resolve() if file.is_symlink() else file}.answers.jsonl"))
    path = output_path(out, table, f"{sheet or ''} {task.column}", journal)
    asks = not (status or suggest)
    with ExitStack() as stack:
        if asks or out:
            stack.enter_context(journal.locked(file))
        else:
            journal.load()
        screen.introduce(task)

        # scikit-learn and the features take a moment, which the person spends reading the above.
        sitting = Sitting(task, journal, names(classes), audit=asks, ask_skipped=ask_skipped, seed=seed)
        screen.mismatches(sitting, everything=status)
        if asks:
            screen.say(f"Each answer is saved at once in {journal.path}.")
            ask_questions(sitting, screen, budget)
        elif not sitting.n_open:
            say_finished(sitting, screen)
        elif suggest:
            if suggest > sitting.n_open:
                screen.say(
                    f"You asked for {suggest:,}, and {counted(sitting.n_open, 'row')} can be labelled."
                )
            for item in sitting.suggest(suggest):
                screen.row(task, item, whole=True)
        if asks or status:
            screen.status(sitting.classes, sitting.status())
        if out or (asks and (sitting.has_results or path.exists())):
            screen.wait("Writing the copy. If you interrupt this, your answers are still saved")
            written = write_output(path, table, task.column, sitting.results(), journal)
            if written != path:
                screen.say(f"{path} was edited, or made by something else, so it is left as it is.", "yellow")
            screen.say(f"Wrote {written}", "bold")
