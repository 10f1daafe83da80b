"""Balance CartPole with a table, by cutting its observations into bins."""

import gymnasium as gym
import numpy as np

from gymloom.agents import Linear, SarsaLambda

high = np.array([2.4, 3.0, 0.21, 3.0], np.float32)
env = gym.make("CartPole-v1")
env = gym.wrappers.TransformObservation(env, lambda o: o.clip(-high, high), gym.spaces.Box(-high, high))
env = gym.wrappers.DiscretizeObservation(env, bins=8)

agent = SarsaLambda(env, epsilon=Linear(0.3, 0.02, 100_000), seed=0).learn(150_000, progress_bar=True)
print(f"the last 20 episodes lasted {agent.curve.lengths[-20:].mean():.0f} steps on average")
