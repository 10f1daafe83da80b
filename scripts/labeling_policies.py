"""Train Q-learning and PPO to choose strategies on the tuning tables, and score them on the held-out ones.

python scripts/labeling_policies.py [--tuning] [--steps 100000] [--agents 3] [--seeds 40]
"""

import argparse

import numpy as np
from labeling_strategies import make_env, paired, scores
from labeling_tables import HELD_OUT, TUNING

from gymloom.agents import make_agent
from gymloom.agents.labeling import FixedStrategy

# Accuracy swings far more from step to step than strategies differ, so a long view only adds noise.
POLICIES = {"q-learning": ("discrete", {"gamma": 0.0}), "ppo": ("box", {"gamma": 0.0})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tuning", action="store_true", help="train on half the tuning tables, score on half"
    )
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--agents", type=int, default=3, help="agents trained of each kind")
    parser.add_argument("--seeds", type=int, default=40, help="episodes on each table")
    arguments = parser.parse_args()
    trained_on, scored_on = (TUNING[::2], TUNING[1::2]) if arguments.tuning else (TUNING, list(HELD_OUT))
    env = make_env(scored_on)
    fixed = {
        name: scores(env, FixedStrategy(env, name), arguments.seeds) for name in ("random", "margin", "auto")
    }
    print("   ".join(f"{name} {result.mean():.2f}" for name, result in fixed.items()))
    for name, (observation, settings) in POLICIES.items():
        school, exam = (make_env(tables, observation=observation) for tables in (trained_on, scored_on))
        agents = (make_agent(name, school, seed, **settings) for seed in range(arguments.agents))
        results = [scores(exam, agent.learn(arguments.steps), arguments.seeds) for agent in agents]
        print(name, *(f"{result.mean():.2f}" for result in results))
        for rival, result in fixed.items():
            print(f"  against {rival:8}{paired(np.mean(results, axis=0) - result)}", flush=True)


if __name__ == "__main__":
    main()
