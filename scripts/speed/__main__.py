"""Run the benchmarks named on the command line, or all of them, and print their tables as Markdown."""

import importlib
import os
import sys

BENCHMARKS = [
    "agents",
    "environments",
    "planning",
    "comparison",
    "learners",
    "labeling",
    "label_command",
    "continual",
    "neural",
]

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"there is no benchmark called {', '.join(unknown)}; choose from: {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n### {name}\n\n| Work | gymloom | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for row in importlib.import_module(name).rows():
        ratio = "" if row.ratio is None else f"{row.ratio:,.{2 if row.ratio < 10 else 0}f}×"
        missed = row.ratio is not None and row.target is not None and row.ratio < row.target
        target = "" if row.target is None else f"{row.target:.3g}×{', missed' * missed}"
        print(f"| {row.work} | {row.ours} | {row.peer} | {ratio} | {target} |", flush=True)
