"""Deciding what to run: each pairing's key, the seeds that the store lacks, and whether it can run at all."""

import secrets
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

from gymloom.benchmark.fingerprint import fingerprint
from gymloom.benchmark.opened import Stamps, are_unchanged, files_read
from gymloom.benchmark.recipes import AgentRecipe, EnvRecipe, agent_recipe, usual_agents
from gymloom.benchmark.references import describe
from gymloom.benchmark.runs import Pairing, Protocol, is_batchable
from gymloom.benchmark.scoring import layers_of
from gymloom.benchmark.shipping import Parcel, call_unpacked
from gymloom.benchmark.store import Store
from gymloom.benchmark.user_code import place_of
from gymloom.benchmark.workers import on_processes
from gymloom.envs.finite.trust import StepCounter, trusted_tasks

MAX_RUNS = 10**6
# A batch is stored when it ends, so it is kept to a few seconds' work and a modest size.
BATCH_STEPS, BATCH_PAIRS, BATCH_RUNS = 5e8, 2e7, 512


@dataclass
class Plan:
    pairing: Pairing
    key: str
    files: Stamps  # all that its code has been seen to read: a loader with a cache reads in one run only
    missing: list[int] = field(default_factory=list)
    refusal: str | None = None  # why the agent can't work with the environment
    batch_size: int = 0  # 0 unless the runs are compiled
    instant: bool = False  # nothing to train and an exact score: not worth a worker


def make_plans(
    envs: list[EnvRecipe], agents: list[AgentRecipe] | None, protocol: Protocol, n_seeds: int
) -> tuple[list[Plan], list[dict[str, Any]]]:
    """A plan for each environment and agent, and each environment's description."""
    entrants = [agents or [agent_recipe(name) for name in usual_agents(env)] for env in envs]
    if (n_runs := n_seeds * sum(map(len, entrants))) > MAX_RUNS:
        raise ValueError(f"that is {n_runs:,} runs; the limit is {MAX_RUNS:,}")
    plans, descriptions = [], []
    agent_keys: dict[str, str | None] = {}
    for env, its_agents in zip(envs, entrants, strict=True):
        with files_read(not env.is_built_in) as files, closing(env.make()) as made:
            descriptions.append(describe(made, env.label, protocol))
            # What was made counts too, since a factory may pick its class by a name that it computes.
            built = [type(layer) for layer in layers_of(made)], made.unwrapped.spec
        env_key = fingerprint(env.source, env.arguments, None if env.is_built_in else built)
        for agent in its_agents:
            if agent.label not in agent_keys:
                agent_keys[agent.label] = fingerprint(agent.source, agent.settings)
            parts = env_key, agent_keys[agent.label]
            key = fingerprint(parts, vars(protocol)) if all(parts) else None
            plans.append(
                Plan(Pairing(env, agent, protocol), key or f"once-{secrets.token_hex(16)}", dict(files))
            )
    return plans, descriptions


def find_missing(plans: list[Plan], store: Store, seeds: list[int], rerun: Collection[str]) -> None:
    """A stored run stands unless it failed, a file that it read has changed, or it is to be done again."""
    for plan in plans:
        again = plan.pairing.env.label in rerun or plan.pairing.agent.label in rerun
        runs = {} if again else store.runs(plan.key)
        plan.missing = [
            seed
            for seed in seeds
            if seed not in runs or runs[seed].error or not are_unchanged(runs[seed].details.get("files", {}))
        ]


def try_out(plans: list[Plan], n_workers: int, meanwhile: Callable[[], object]) -> None:
    """Build each pair that has runs to do, so that a mistake is refused before any run starts.

    Networks are built by the `n_workers` that will train them, which spares this process PyTorch.
    """
    networks = []
    for plan in plans:
        if plan.missing and n_workers and plan.pairing.agent.family == "deep":
            networks.append(plan)
        elif plan.missing:
            with files_read(not plan.pairing.is_built_in) as files:
                plan.refusal, plan.batch_size, plan.instant = _built(plan.pairing, plan.missing[0])
            plan.files |= files
    if networks:
        calls = [(Parcel.of(plan.pairing), _built, plan.missing[0]) for plan in networks]
        # Every worker gets one, so that they all start at once.
        n_calls = max(len(calls), min(n_workers, sum(len(plan.missing) for plan in networks)))
        calls = list(islice(cycle(calls), n_calls))
        with closing(on_processes(call_unpacked, calls, n_workers, meanwhile)) as answers:
            for place, answer in answers:
                networks[place % len(networks)].refusal = answer and answer[0]


def _built(pairing: Pairing, seed: int) -> tuple[str | None, int, bool]:
    """A plan's `refusal`, `batch_size` and `instant`."""
    with closing(StepCounter(pairing.make_env())) as env:
        try:
            agent = pairing.agent.make(env, seed)
            if not is_batchable(agent):
                return None, 0, pairing.agent.family == "fixed" and trusted_tasks(env) is not None
            agent.learn(0)
        except (ValueError, TypeError, AssertionError) as error:  # Stable-Baselines3 asserts
            return (
                f"{pairing.agent.label} can't run on {pairing.env.label}: {error}{place_of(error)}",
                0,
                False,
            )
    size = min(
        BATCH_STEPS / pairing.protocol.steps, BATCH_PAIRS / (agent.n_states * agent.n_actions), BATCH_RUNS
    )
    return None, max(1, int(size)), False
