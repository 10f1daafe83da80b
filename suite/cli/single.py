"""`gymloom list`, `train` and `solve`."""

import inspect
import sys
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy from PIL import Image

from gymloom.cli.options import AgentName, Arguments, EnvName, Seed, Settings, assignments, whole_number
from gymloom.cli.printing import print_table
lazy from gymloom.agents.planning import solve as planning
lazy from gymloom.agents.registry import AGENTS
lazy from gymloom.benchmark.experiment import suite_names
lazy from gymloom.benchmark.recipes import agent_recipe, env_recipe
lazy from gymloom.benchmark.references import optimal_policy
lazy from gymloom.benchmark.runs import Pairing, Protocol
lazy from gymloom.benchmark.scoring import Scorer
lazy from gymloom.core.extras import has_extra, install_hint
lazy from gymloom.core.files import atomic_write
lazy from gymloom.envs.grid.board import board_of, has_board
lazy from gymloom.envs.grid.layout import is_solvable
lazy from gymloom.envs.grid.view import draw
lazy from gymloom.registration import ENVIRONMENTS

WIDEST_MAP_PRINTED = 40


def list_names() -> None:
    """List the environments, agents and suites."""
    print_table(["environment", ""], [(entry.id, entry.summary) for entry in ENVIRONMENTS], 2)
    print_table(
        ["agent", "family", ""], [(name, entry.family, entry.summary) for name, entry in AGENTS.items()], 3
    )
    print(f"Suites for `gymloom compare`: {', '.join(suite_names())}")
    if not has_extra("deep"):
        print(f"For the deep agents, {install_hint('deep')}.")


def train(
    env: EnvName,
    agent: AgentName = "q-learning",
    steps: Annotated[int, Option(metavar="N", parser=whole_number, help="How long to learn.")] = 100_000,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the agent here, as .npz.")] = None,
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists.")] = False,
    settings: Settings = None,
    arguments: Arguments = None,
    seed: Seed = 0,
) -> None:
    """Train one agent, score its greedy policy, and save it."""
    if out is not None and out.exists() and not (force and out.suffix == ".npz"):
        raise FileExistsError(f"{out} exists; choose another name, or replace a saved agent with --force")
    recipes = env_recipe((env, assignments(arguments))), agent_recipe((agent, assignments(settings)))
    pairing = Pairing(*recipes, Protocol(steps, None, 100, 1))
    learner = pairing.agent.make(pairing.make_env(), seed)
    if out is not None and not hasattr(learner, "save"):
        raise ValueError(f"{agent} has nothing to save; leave out --out")
    has_bar = "progress_bar" in inspect.signature(learner.learn).parameters and pairing.agent.family != "own"
    began = time.perf_counter()
    learner.learn(steps, **({"progress_bar": sys.stderr.isatty()} if has_bar else {}))
    seconds = time.perf_counter() - began
    if out is not None:
        learner.save(out)

    scorer = pairing.make_scorer()
    score, details = scorer.score(learner, seed, final=True)
    print(
        f"Trained {pairing.agent.label} for {getattr(learner, 'num_timesteps', steps):,} steps in {seconds:.3g} s."
    )
    optimal = (
        ""
        if scorer.tasks is None or scorer.stream is not None
        else f"; the optimal policy scores {scorer.score_table(optimal_policy(scorer)).value:z.4g}"
    )
    print(f"Its greedy policy scores {score:z.4g} ({details['method']}){optimal}.")
    if out is not None:
        print(f"Saved to {out}.")


def solve(
    env: EnvName,
    gamma: Annotated[float, Option(metavar="X", help="The discount.")] = 0.99,
    horizon: Annotated[
        int | None, Option(metavar="N", help="Plan for this many steps, knowing the clock.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="value or policy iteration.")] = "value",
    image: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the values and the policy, as .png.")
    ] = None,
    arguments: Arguments = None,
) -> None:
    """Find the optimal values and policy exactly."""
    if image is not None and image.suffix.lower() != ".png":
        raise ValueError(f"--image writes a PNG, so its name must end in .png, not {image.name}")
    made = env_recipe((env, assignments(arguments))).make()
    best = planning.solve(made, gamma, horizon=horizon, method=method)
    policy = best.policy if horizon is None else best.policy[0]
    print(
        f"Optimal start value at gamma {gamma:g}: {best.start_value:z.6f} (error at most {best.error_bound:.1e})"
    )
    if horizon is None:
        scorer = Scorer(made, None, 1)
        score, how = scorer.score_table(policy)
        print(f"That policy's undiscounted return within {scorer.horizon:,} steps: {score:z.5f} ({how})")
    _print_map(made, policy)
    if image is not None:
        picture = Image.fromarray(draw(made, best.values, policy))
        with atomic_write(image) as file:
            picture.save(file, "png")


def _print_map(env: Any, policy: Any) -> None:
    board = board_of(env) if has_board(env) else None
    if board is None or board.headings is None:
        return
    if not board.wind and not is_solvable(board.cells):
        print("A start of this map has no way to a goal.")
    if max(board.cells.shape) > WIDEST_MAP_PRINTED:
        return
    letters = [
        "^>v<"[board.headings[action]] if chr(letter) in ".S" else chr(letter)
        for letter, action in zip(board.cells.flat, policy, strict=True)
    ]
    width = board.cells.shape[1]
    for first in range(0, len(letters), width):
        print(*letters[first : first + width])
