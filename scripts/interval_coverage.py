"""How often the 95% interval of `gymloom.benchmark.interval` covers the truth, in 2,000 trials a cell."""

import numpy as np

from gymloom.benchmark import interval, iqm, mean

rng = np.random.default_rng(0)
SCORES = {
    "normal": rng.normal,
    "uniform": rng.uniform,
    "exponential": rng.exponential,
    "two humps": lambda size: rng.normal(rng.random(size) < 0.7, 0.15),
}
SHAPES = [(5, 1), (10, 1), (10, 5), (30, 1)]

print(
    "| Scores |", " | ".join(f"{runs} runs × {tasks}" for runs, tasks in SHAPES), "|\n|---|---|---|---|---|"
)
for name, draw in SCORES.items():
    for label, statistic in [("IQM", iqm), ("mean", mean)]:
        truth, cells = statistic(draw(size=4_000_000)), []
        for shape in SHAPES:
            low, high = np.transpose([interval(draw(size=shape), statistic) for _ in range(2000)])
            cells.append(f"{np.mean((low <= truth) & (truth <= high)):.1%}")
        print(f"| {name}, {label} |", " | ".join(cells), "|", flush=True)
