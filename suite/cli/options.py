"""The options that several commands share, and reading their values."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option

lazy from gymloom.benchmark.experiment import parse_value
lazy from gymloom.benchmark.recipes import agent_recipe
lazy from gymloom.core.checks import count, one_of

EnvName = Annotated[
    str, Argument(metavar="ENV", help="A Gymnasium id, module:id, file.py:Class, or a layout file.")
]
AgentName = Annotated[str, Option(metavar="NAME", help="A name from `gymloom list`, or file.py:Name.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the agent, such as epsilon=0.1."),
]
Arguments = Annotated[
    list[str] | None,
    Option("--env", metavar="KEY=VALUE", help="An argument of the environment, such as slip=0.2."),
]
Seed = Annotated[int, Option(metavar="N", min=0, help="Fixes all chance.")]


def whole_number(text: str | int) -> int:
    """Takes 1e6 and 1_000_000 too."""
    try:
        return count("it", float(text))
    except ValueError:
        raise BadParameter(f"expected a whole number such as 20000 or 2e4, not {text!r}") from None


def assignments(pairs: list[str] | None) -> dict[str, Any]:
    values = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise ValueError(f"expected KEY=VALUE, such as epsilon=0.1, not {pair!r}")
        values[key.strip().replace("-", "_")] = parse_value(value)
    return values


def with_settings(agents: list[tuple[str, dict[str, Any]]], settings: dict[str, Any]) -> list[Any]:
    """Give each setting to the agent that it names, or else to each that has it."""
    recipes = [agent_recipe(name) for name, _ in agents]
    for key, value in settings.items():
        owner, _, setting = key.rpartition(".")
        labels = [recipe.label.replace("-", "_") for recipe in recipes]
        if owner:
            one_of("agent in --set", owner, labels)
        chosen = [
            label == owner if owner else setting in r.setting_names()
            for label, r in zip(labels, recipes, strict=True)
        ]
        if not any(chosen):
            one_of(
                "setting", setting, sorted({name for recipe in recipes for name in recipe.setting_names()})
            )
        agents = [
            (name, own | {setting: value} if takes else own)
            for (name, own), takes in zip(agents, chosen, strict=True)
        ]
    return agents
