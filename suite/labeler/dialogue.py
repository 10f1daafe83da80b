"""The questions and answers of a sitting."""

from contextlib import suppress

from gymloom.core.text import plain
from gymloom.labeler.classes import Classes
from gymloom.labeler.keyboard import Lines, keyboard
from gymloom.labeler.screen import HELP, Screen, counted
from gymloom.labeler.sitting import Question, Sitting

COMMANDS = {"s": "skip", "u": "undo", "q": "quit", "m": "more", "?": "help"}


def ask_questions(sitting: Sitting, screen: Screen, budget: int | None) -> None:
    """Ask until the person quits, the budget of labels is spent or no row is left."""
    if budget is not None and budget > sitting.n_open > 0:
        screen.say(f"The budget of {budget:,} is more than the {counted(sitting.n_open, 'row')} left to ask.")
    spent = 0
    with keyboard() as keys, suppress(EOFError, KeyboardInterrupt):
        while sitting.n_open and spent != budget:
            question = sitting.next_question()
            action, label = _ask(sitting, question, screen, keys)
            if action == "quit":
                return
            if action != "undo":
                sitting.answer(question, label)
                spent += label is not None
                screen.say("Skipped." if label is None else f"Saved: {label}", "green")
            elif undone := sitting.undo():
                spent -= undone.label is not None
                screen.say(f"Undone: {undone.label or 'a skip'}", "yellow")
        if sitting.n_open:
            screen.say(f"The budget of {counted(spent, 'label')} is spent.")
        else:
            say_finished(sitting, screen)


def say_finished(sitting: Sitting, screen: Screen) -> None:
    if skipped := sitting.status().skipped:
        screen.say(f"No row is left but the {skipped:,} that you skipped; --ask-skipped brings them back.")
    else:
        screen.say("Every row has a label, so there is nothing left to ask.")


def _ask(sitting: Sitting, question: Question, screen: Screen, keys: Lines) -> tuple[str, str | None]:
    """Show the row until the reply is a label, skip, undo or quit."""
    classes, status = sitting.classes, sitting.status()
    screen.progress(status)
    screen.row(sitting.task, question.item)
    screen.choices(classes, status)
    keys.forget_early_keys()
    while True:
        reply = keys.read(plain(f"{sitting.task.column}> "), _instant_keys(classes), classes.names)
        action, name = _interpret(reply, classes)
        if action == "help":
            screen.say(HELP)
        elif action == "more":
            screen.row(sitting.task, question.item, whole=True)
            screen.choices(classes, status)
        elif action == "undo" and not sitting.answered:
            screen.say("There is nothing to undo.")
        elif action != "label":
            return action, None
        elif name and (classes.find(name) or _confirm(name, classes, keys)):
            return action, classes.find(name) or name


def _instant_keys(classes: Classes) -> list[str]:
    """The keys that need no Enter: those that begin no longer key and no class name."""
    keys = classes.by_key()
    begun = {text[0] for text in [*keys, *keys.values()] if len(text) > 1}
    return [key for key in keys if len(key) == 1 and key not in begun]


def _interpret(reply: str, classes: Classes) -> tuple[str, str]:
    """A command, or "label" and a name. A class named S or Skip is reached by its key, its case or quotes."""
    if len(reply) > 2 and reply[0] == reply[-1] == '"':
        return "label", reply[1:-1].strip()
    command = COMMANDS.get(reply.lower(), reply.lower())
    if command in COMMANDS.values() and (reply.islower() or not classes.find(reply)):
        return command, ""
    return "label", classes.by_key().get(reply, reply)


def _confirm(name: str, classes: Classes, keys: Lines) -> bool:
    nearest = classes.nearest(name)
    warning = f" There is already {nearest!r}." if nearest else ""
    reply = keys.read(plain(f"{name!r} is a new class.{warning} Add it? (y/n) "), ["y", "n", "Y", "N"])
    return reply.lower() in ("y", "yes")
