"""Run the benchmarks named on the command line, or all of them, and print their tables as Markdown."""

import importlib
import os
import sys

from timing import print_targets

TARGETS = [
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
SURVEY = [
    f"survey.{part}"
    for part in (
        "environments",
        "views",
        "agents",
        "planning",
        "learners",
        "neural",
        "strategies",
        "commands",
    )
]

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"

names = sys.argv[1:] or [*TARGETS, "survey"]
if unknown := set(names) - {*TARGETS, "survey", *SURVEY}:
    sys.exit(
        f"there is no benchmark called {', '.join(unknown)}; choose from: {', '.join([*TARGETS, 'survey', *SURVEY])}"
    )
for name in filter(names.__contains__, TARGETS):
    print(f"\n### {name}\n")
    print_targets(importlib.import_module(name).rows())
if parts := [part for part in SURVEY if part in names or "survey" in names]:
    from survey.table import print_survey

    print("\n### survey\n")
    print_survey(case for part in parts for case in importlib.import_module(part).cases())
