"""Print a digest of what each kernel computes, so that two builds can be compared bit for bit."""

import hashlib
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from gymloom import learners
from gymloom.agents import AGENTS, evaluate, learn_all, make_agent, solve
from gymloom.data import load_dataset, task_stream
from gymloom.learners.active.names import STRATEGY_NAMES

Results = Iterator[tuple[str, object]]


def tabular() -> Results:
    """Rows of 4, 6 and 2 actions take different code, and so do interleaved agents."""
    for env_id in ("FrozenLake8x8-v1", "Taxi-v4", "gymloom/RiverSwim-v0"):
        env = gym.make(env_id)
        for name in (name for name, entry in AGENTS.items() if entry.family == "tabular"):
            agents = learn_all([make_agent(name, env, seed) for seed in range(5)], 3000)
            yield f"{name} on {env_id}", [agent.learn(3000).q_table for agent in agents]


def finite_models() -> Results:
    env = gym.make("gymloom/Maze-v0", size=41, slip=0.2)
    for gamma in (0.99, 1):
        best = solve(env, gamma)
        yield (
            f"planning at gamma {gamma}",
            [best.values, evaluate(env, best.policy, gamma, horizon=500).values],
        )
    envs = gym.make_vec("gymloom/FourRooms-v0", num_envs=64, slip=0.2)
    envs.reset(seed=0)
    yield "vector steps", [envs.step(row)[0] for row in np.random.default_rng(0).integers(4, size=(200, 64))]


def models() -> Results:
    X, y = load_dataset("digits")
    X = X / 16
    for model in (
        learners.LogisticRegression(),
        learners.GaussianNB(),
        learners.GaussianMixture(5, random_state=0),
        learners.DecisionTreeClassifier(random_state=0),
        learners.RandomForestClassifier(10, random_state=0),
        learners.AdaBoostClassifier(random_state=0),
        learners.ContinualMLP(max_iter=3, random_state=0),
    ):
        yield type(model).__name__, model.fit(X[:1000], y[:1000]).predict_proba(X)
    yield "KMeans", learners.KMeans(10, random_state=0).fit(X).cluster_centers_
    yield "EWC and replay", learners.run_stream(learners.ContinualMLP(memory=50), task_stream("digits"))
    for strategy in STRATEGY_NAMES:
        labeler = learners.ActiveLearner(X, strategy=strategy, random_state=0)
        for _ in range(10):
            rows = labeler.query(3)
            labeler.teach(rows, y[rows])
        yield f"labeling by {strategy}", labeler.predict_proba()


if __name__ == "__main__":
    for name, result in (*tabular(), *finite_models(), *models()):
        print(hashlib.sha256(np.asarray(result).tobytes()).hexdigest()[:16], name)
