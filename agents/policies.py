"""Getting actions out of any agent: one at a time, or as a whole table where its policy is known to be one."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from gymloom.agents.random_agent import RandomAgent
from gymloom.agents.tabular.agent import TabularAgent
from gymloom.envs.finite.trust import trusted_tasks

Env = gym.Env[Any, Any]

ONE_HOT_ENTRIES = 2**22  # how much of a network's table is computed at once


def takes_masks(agent: Any) -> bool:
    return getattr(agent, "masked", True) and "action_masks" in inspect.signature(agent.predict).parameters


def greedy_actor(agent: Any) -> Callable[[Any, dict[str, Any]], Any]:
    """A function from an observation and its `info` to an action, for one episode."""
    masks, recurrent = takes_masks(agent), "episode_start" in inspect.signature(agent.predict).parameters
    memory = None

    def act(observation: Any, info: dict[str, Any]) -> Any:
        nonlocal memory
        arguments = {"state": memory} if recurrent and memory is not None else {}
        if masks and "action_mask" in info:
            arguments["action_masks"] = np.asarray(info["action_mask"], np.bool_)
        action = agent.predict(observation, deterministic=True, **arguments)
        if isinstance(action, tuple):
            action, memory = action
        return action.item() if isinstance(action, np.ndarray) and action.ndim == 0 else action

    return act


def policy_table(agent: Any, env: Env) -> np.ndarray | None:
    """`(S,)` actions or `(S, A)` probabilities on an environment with a trusted model, or None if not known."""
    if isinstance(agent, TabularAgent) and type(agent).predict is TabularAgent.predict:
        if not agent.masked:
            return agent.policy
    elif type(agent) is RandomAgent:
        mdp = (trusted_tasks(env) or [])[0]
        offered = mdp.action_mask if agent.masked else None
        weights = np.ones((mdp.n_states, mdp.n_actions)) if offered is None else offered
        return weights / weights.sum(axis=1, keepdims=True)
    elif not _is_feed_forward(agent, env):
        return None
    return greedy_table(agent, env, takes_masks(agent))


def _is_feed_forward(agent: Any, env: Env) -> bool:
    if type(agent).__module__ == "gymloom.agents.baselines":
        return True
    sb3 = sys.modules.get("stable_baselines3")
    known = sb3 and (type(agent) in (sb3.PPO, sb3.DQN, sb3.A2C) or type(agent).__name__ == "MaskablePPO")
    return bool(known) and agent.observation_space == env.observation_space


def greedy_table(agent: Any, env: Env, masked: bool) -> np.ndarray:
    """Ask `predict` about every state."""
    if (tasks := trusted_tasks(env)) is None:
        raise AttributeError("a network's policy is a table only on an environment with a trusted model")
    mdp, space = tasks[0], env.observation_space
    states, table = np.arange(mdp.n_states), []
    for batch in np.array_split(
        states, min(len(states), 1 + len(states) * gym.spaces.flatdim(space) // ONE_HOT_ENTRIES)
    ):
        observations = np.stack(np.unravel_index(batch, space.nvec), 1) if hasattr(space, "nvec") else batch
        masks = {"action_masks": mdp.action_mask[batch]} if masked and mdp.action_mask is not None else {}
        table.append(agent.predict(observations, deterministic=True, **masks)[0])
    return np.concatenate(table)
