"""Write an update rule in plain Python, and compare it with Q-learning."""

import gymnasium as gym

from gymloom.agents import TabularAgent
from gymloom.benchmark import compare


class Cautious(TabularAgent):
    """Expects its worst action now and then, and so keeps away from the edge."""

    def update(self, state, action, reward, next_state, terminated):
        row = self.q_table[next_state]
        future = 0 if terminated else 0.9 * row.max() + 0.1 * row.min()
        error = reward + self.gamma * future - self.q_table[state, action]
        self.q_table[state, action] += self.step_size(state, action) * error


envs = {"icy cliff": lambda: gym.make("gymloom/Cliff-v0", slip=0.1)}
print(compare(envs, [Cautious, "q-learning"], steps=20_000, seeds=10, out="runs/own-rule"))
