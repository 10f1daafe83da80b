"""Draw a maze, learn it, and save a picture of what was learned beside the exact answer."""

import gymnasium as gym
import numpy as np
from PIL import Image

import gymloom  # noqa: F401
from gymloom.agents import QLearning, evaluate, solve
from gymloom.envs import draw

LAYOUT = """
    S..#...
    .X.#.#.
    ...X.#.
    .#...#G
"""

env = gym.make("gymloom/GridWorld-v0", layout=LAYOUT, slip=0.1)
agent, best = QLearning(env, seed=0).learn(200_000), solve(env)
print(f"learned {evaluate(env, agent.policy).start_value:.2f}, optimal {best.start_value:.2f}")

pictures = draw(env, agent.values, agent.policy), draw(env, best.values, best.policy)
Image.fromarray(np.concatenate(pictures)).save("maze.png")
print("wrote maze.png")
