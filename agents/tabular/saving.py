"""A tabular agent in an archive. What the kernel uses as an index is checked, or rebuilt, on the way back."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.agents.saved import describe_env, fitting_env, reading
from gymloom.agents.tabular.kernel._learner import Learner
from gymloom.agents.tabular.kernel.tables import CURVE_POINTS, MEMORY_COUNTERS, SEEN, Rule
from gymloom.agents.tabular.schedules import from_json, to_json
from gymloom.agents.tabular.settings import kernel_settings
from gymloom.core.archive import read_archive, write_archive
from gymloom.core.files import StrPath
lazy from gymloom.agents.tabular.agent import TabularAgent

PLAIN_TABLES = ["q", "visits", "curve", "legal", "twins", "sampled_values"]
OUTCOME_FIELDS = ["pair", "next_state", "count", "reward", "reward_variance"]
PAIR_FIELDS = ["last_tried", "streak_state", "streak_length", "streak_chance"]
OUR_ATTRIBUTES = {"env", "seed", "n_states", "n_actions"} | {
    f"_{name}"
    for name in ["settings", "observations", "actions", "indexer", "learner", "predictions", "plan"]
}


def save(agent: TabularAgent, path: StrPath) -> None:
    holder = object()
    try:
        agent._learner.claim(holder)  # or another thread might learn while the tables are being written
        write_archive(path, *_contents(agent, path))
    finally:
        agent._learner.release(holder)


def _contents(agent: TabularAgent, path: StrPath) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    tables, progress, kind = agent._learner.tables, agent._learner.progress, type(agent)
    arrays = {name: tables[name] for name in PLAIN_TABLES if name in tables}
    if "seen" in tables:
        arrays |= {
            f"seen.{field}": tables["seen"][field][1 : progress["n_seen"] + 1] for field in OUTCOME_FIELDS
        }
        arrays |= {f"pairs.{field}": tables["pairs"][field] for field in [*PAIR_FIELDS, "priority"]}

    attributes = {}
    for name in sorted(vars(agent).keys() - OUR_ATTRIBUTES):
        value = getattr(agent, name)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[f"attribute.{name}"] = value
        elif isinstance(value, int | float | str | np.integer | np.floating | np.bool_ | None):
            attributes[name] = value.item() if isinstance(value, np.generic) else value
        else:
            warnings.warn(
                f"{name} is left out of {path}: only numbers, text and arrays are saved", stacklevel=4
            )

    header = {
        # A student's class may well be called Sarsa too.
        "agent": kind.__name__
        if kind.__module__.startswith("gymloom.")
        else f"{kind.__module__}.{kind.__name__}",
        "rule": agent._rule.name,
        "env": describe_env(agent.env),
        "seed": agent.seed,
        "settings": {name: to_json(value) for name, value in agent._settings.items()},
        "progress": {name: value for name, value in progress.items() if name not in MEMORY_COUNTERS},
        "attributes": attributes,
    }
    return header, arrays


def load[AgentT: TabularAgent](
    kind: type[AgentT], path: StrPath, env: gym.Env[Any, Any] | None, arguments: dict[str, Any]
) -> AgentT:
    header, arrays = read_archive(path)
    with reading(path):
        # The base class takes any agent's table, to act on it, unless that is only a random draw.
        takes_table = kind.__name__ == "TabularAgent" and "q" in arrays and "sampled_values" not in arrays
        if header.get("rule") != kind._rule.name and not takes_table:
            raise ValueError(f"{path} holds a {header['agent']}, not a {kind.__name__}")
        env = fitting_env(path, header, env)
    agent = kind(env, **arguments)
    with reading(path, ValueError):
        for name in agent._settings.keys() - arguments.keys():
            setattr(agent, name, from_json(header["settings"][name]))
        agent._start_afresh("legal" in arrays, header["seed"])
        _restore(agent, header["progress"], arrays)
        attributes = {
            k.removeprefix("attribute."): v for k, v in arrays.items() if k.startswith("attribute.")
        }
        attributes |= header["attributes"]
        vars(agent).update({name: attributes[name] for name in attributes.keys() - OUR_ATTRIBUTES})
    return agent


def _require(sound: object, what: str) -> None:
    if not sound:
        raise LookupError(f"bad {what}")


def _restore(agent: TabularAgent, saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    tables = agent._learner.tables
    for name in tables.keys() & PLAIN_TABLES:
        _require((arrays[name].shape, arrays[name].dtype) == (tables[name].shape, tables[name].dtype), name)
        tables[name][...] = arrays[name]

    progress = {**agent._learner.progress, **saved, **dict.fromkeys(MEMORY_COUNTERS, 0)}
    _require(
        all(type(value) is int for name, value in progress.items() if name != "episode_return"), "progress"
    )
    _require(-1 <= progress["state"] < agent.n_states and -1 <= progress["action"] < agent.n_actions, "state")
    _require(0 <= progress["episode_start"] <= progress["steps"] < 2**60, "step count")
    _require(0 <= progress["curve_shift"] < 50, "curve")
    _require(0 <= progress["episodes"] <= CURVE_POINTS << progress["curve_shift"], "episode count")
    agent._learner = Learner(agent._rule, tables, progress, kernel_settings(agent._settings))

    if agent._rule >= Rule.DYNA_Q:
        outcomes = np.zeros(len(arrays["seen.pair"]), SEEN)
        for field in OUTCOME_FIELDS:
            _require(arrays[f"seen.{field}"].shape == outcomes.shape, "model")
            outcomes[field] = arrays[f"seen.{field}"]
            _require(np.isfinite(outcomes[field]).all(), "model")
        _require((outcomes["count"] >= 0).all() and (outcomes["reward_variance"] >= 0).all(), "model")
        _require(((outcomes["pair"] >= 0) & (outcomes["pair"] < tables["q"].size)).all(), "model")
        _require(
            (np.maximum(outcomes["next_state"], ~outcomes["next_state"]) < agent.n_states).all(), "model"
        )
        for field in [*PAIR_FIELDS, "priority"]:
            column = arrays[f"pairs.{field}"]
            _require(column.shape == tables["pairs"].shape and np.isfinite(column).all(), "model")
        _require((arrays["pairs.last_tried"] <= progress["steps"]).all(), "model")
        for field in PAIR_FIELDS:
            tables["pairs"][field] = arrays[f"pairs.{field}"]
        agent._learner.restore_model(outcomes, arrays["pairs.priority"].astype(np.float64))
        totals = tables["pairs"]["count"][outcomes["pair"]]
        _require(agent._learner.progress["n_seen"] == len(outcomes), "model")
        _require(((totals > 0) & (totals < 2**62)).all(), "model")
