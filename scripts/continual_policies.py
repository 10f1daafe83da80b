"""Train Q-learning and PPO on gymloom/TaskStream-v0, and set them against each fixed rule on unseen seeds.

python scripts/continual_policies.py [--steps 100000] [--agents 5] [--episodes 100] [--memory 100 0]
                                     [--train q-learning ppo]
"""

import argparse
from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np
from continual_orderings import paired

import gymloom  # noqa: F401
from gymloom.agents import make_agent

FIRST_UNSEEN_SEED = 2_000_000
LEARNING_AGENTS = {"q-learning": "discrete", "ppo": "box"}


def play(env: gym.Env, agent: Any, episodes: int, actions: Counter) -> np.ndarray:
    """The mean return and the mean final test accuracy, in points. `actions` counts what was done."""
    totals = np.zeros(2)
    for episode in range(episodes):
        observation, info = env.reset(seed=FIRST_UNSEEN_SEED + episode)
        while "metrics" not in info:
            observation, reward, _, _, info = env.step(agent.predict(observation, deterministic=True)[0])
            totals[0] += reward
            actions[info["action"]] += 1
        totals[1] += 100 * info["metrics"]["accuracy"]
    return totals / episodes


def study(memory: int, steps: int, n_agents: int, episodes: int, trained: list[str]) -> None:
    rules = ["always-train", "boundary-ewc", *(["always-replay"] if memory else []), "random"]
    returns = {}
    for name in [*rules, *trained]:
        env = gym.make("gymloom/TaskStream-v0", memory=memory, observation=LEARNING_AGENTS.get(name, "box"))
        seeds, actions = range(1 if name in rules else n_agents), Counter[str]()
        scores = np.array(
            [play(env, make_agent(name, env, s).learn(steps), episodes, actions) for s in seeds]
        )
        returns[name] = scores[:, 0]
        shares = ", ".join(f"{action} {n / actions.total():.0%}" for action, n in actions.most_common())
        print(f"{name:14}return {scores[:, 0].mean():.1f}, test accuracy {scores[:, 1].mean():.1f}; {shares}")
        if name not in rules:
            print("  each agent:", *scores[:, 0].round(1))
            for rule in rules:
                print(f"  against {rule:14}{paired(returns[name] - returns[rule])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--agents", type=int, default=4, help="agents trained of each kind")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--memory", type=int, nargs="+", default=[100, 0])
    parser.add_argument("--train", nargs="+", choices=LEARNING_AGENTS, default=list(LEARNING_AGENTS))
    arguments = parser.parse_args()
    for memory in arguments.memory:
        print(f"memory={memory}")
        study(memory, arguments.steps, arguments.agents, arguments.episodes, arguments.train)


if __name__ == "__main__":
    main()
