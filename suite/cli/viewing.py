"""`gymloom watch` and `play`."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gymloom.cli.options import Arguments, EnvName, Seed, Settings, assignments, whole_number, with_settings
lazy from gymloom.agents.registry import load_agent
lazy from gymloom.agents.saved import describe_env, reading
lazy from gymloom.benchmark.recipes import agent_recipe, env_recipe
lazy from gymloom.core.archive import read_archive
lazy from gymloom.envs.window import Window, pygame
lazy from gymloom.viewer import playing
lazy from gymloom.viewer.outlets import Live, Reel
lazy from gymloom.viewer.panels import side_by_side
lazy from gymloom.viewer.scene import Scene
lazy from gymloom.viewer.watching import watch_learning, watch_policy

FOR_EVER = 2**60


def watch(
    env: EnvName,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="A saved agent. Without one, watch it learn.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        Option(
            "--agent",
            metavar="NAME",
            help="A name from `gymloom list` (q-learning), or file.py:Name. Repeat it to see several side by side.",
        ),
    ] = None,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Write a GIF rather than open a window.")] = None,
    steps: Annotated[
        int | None, Option(metavar="N", parser=whole_number, help="How long to learn (5,000 for a GIF).")
    ] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", min=1, help="Greedy episodes to show (1 in a GIF).")
    ] = None,
    speed: Annotated[float, Option(metavar="N", min=0.1, help="Steps a second.")] = 8,
    settings: Settings = None,
    arguments: Arguments = None,
    seed: Seed = 0,
) -> None:
    """Watch agents learn, or a saved agent act."""
    if gif is not None and gif.suffix.lower() != ".gif":
        raise ValueError(f"--gif needs a name that ends in .gif, not {gif.name}")
    staging: dict[str, Any] = {
        "episodes": episodes or (1 if gif else FOR_EVER),
        "seed": seed,
        "brief": bool(gif),
    }
    shows: list[tuple[str, Any]] = []
    if model is None:
        named = with_settings([(name, {}) for name in agents or ["q-learning"]], assignments(settings))
        recipes = [agent_recipe(one) for one in named]
        steps = steps or (
            5000 if gif else FOR_EVER if all(r.family == "tabular" for r in recipes) else 20_000
        )
        learning = partial(watch_learning, steps=steps, **staging)
        for recipe in recipes:
            made = _drawable(env, arguments, recipe.family == "tabular")
            shows.append((recipe.label, partial(learning, recipe.make, made)))
    elif agents or settings or steps:
        raise ValueError("--agent, --set and --steps are for an agent that learns; a saved one only acts")
    else:
        made, saved = _load(model, env, arguments)
        shows.append((model.name, partial(watch_policy, saved, Scene(made), **staging)))
    if gif is None:
        _require_screen("write a GIF with --gif FILE")
    outlet = Reel(speed) if gif else Live(f"gymloom: {env}", speed)
    if len(shows) > 1:
        side_by_side(shows, outlet)
    else:
        shows[0][1](outlet)
    if isinstance(outlet, Reel) and gif:
        outlet.save(gif)
        print(f"Wrote {len(outlet.frames)} frames to {gif}.")


def play(env: EnvName, arguments: Arguments = None, seed: Seed = 0) -> None:
    """Play an environment with the arrow keys."""
    scene = Scene(_drawable(env, arguments, False))
    _require_screen("play needs one")
    playing.play(scene, Window(f"gymloom: {env}"), seed)


def _drawable(name: str, arguments: list[str] | None, for_tables: bool) -> Any:
    recipe = env_recipe((name, assignments(arguments)))
    if "rgb_array" not in recipe.make(for_tables).metadata.get("render_modes", []):
        raise ValueError(f"{name} can't be drawn: it has no rgb_array render mode")
    return recipe.make(for_tables, render_mode="rgb_array")


def _load(model: Path, name: str, arguments: list[str] | None) -> tuple[Any, Any]:
    header = read_archive(model)[0]
    env = _drawable(name, arguments, "rule" in header)
    agent, here = load_agent(model, env), describe_env(env)
    with reading(model):
        there = header["env"]
        if here["map"] != there["map"] or (here["map"] is None and here["id"] != there["id"]):
            raise ValueError(
                f"{model} was trained on another map or task: {there['id']} with {there['arguments']}"
            )
        keys = (here["arguments"].keys() | there["arguments"].keys()) - {"layout"}
        if changed := sorted(
            key for key in keys if here["arguments"].get(key) != there["arguments"].get(key)
        ):
            warnings.warn(f"{model} was trained with another {', '.join(changed)}", stacklevel=1)
    return env, agent


def _require_screen(remedy: str) -> None:
    """Without a screen SDL quietly opens a window that nobody can see or close."""
    try:
        pygame.display.init()
        unseen = pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ
    except pygame.error:
        unseen = True
    if unseen:
        raise OSError(f"there is no screen to open a window on; {remedy}")
