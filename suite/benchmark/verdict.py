"""Who is ahead: paired tests, and their outcome in words."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gymloom.benchmark.statistics import holm, paired_p_value

LEVEL = 0.05
OVERALL = "all environments"
FEW_SEEDS = 10


def _tied(a: Any, b: Any) -> np.ndarray:
    """Two equally good policies' exact scores can differ by rounding."""
    return np.abs(np.subtract(a, b)) <= 1e-12 + 1e-9 * np.abs(b)


def paired_tests(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Every two agents in each table of seeds × agents. The overall tests and the rest share the level."""
    rows = []
    for env, table in tables.items():
        columns = {agent: table[agent].to_numpy() for agent in table}
        for a, b in combinations(table.mean().sort_values(ascending=False, kind="stable").index, 2):
            differences = np.where(_tied(columns[a], columns[b]), 0, columns[a] - columns[b])
            differences = differences[np.isfinite(differences)]
            if len(differences):
                rows.append((env, a, b, differences.mean(), paired_p_value(differences)))
    tests = pd.DataFrame(rows, columns=["env", "agent", "other", "difference", "p"])
    families = tests.groupby(tests["env"] == OVERALL)["p"]
    tests["adjusted_p"] = np.minimum(1, families.transform(holm) * families.ngroups) if rows else []
    tests["significant"] = tests["adjusted_p"] < LEVEL
    return tests


def in_words(table: pd.DataFrame, tests: pd.DataFrame) -> str:
    """One environment's verdict, from its table of seeds × agents and its rows of `paired_tests`."""
    means = table.mean().sort_values(ascending=False, kind="stable")
    if len(means) < 2:
        return f"Only {means.index[0]} has results, so there is nothing to compare."
    leaders = list(means.index[_tied(means, means.iloc[0])])
    if len(table) < 2:
        return f"{_listed(leaders)} scored highest, but one seed can't tell who is ahead."
    if len(leaders) == len(means):
        return "All the agents have the same mean score."
    ours = tests[(tests["agent"] == leaders[0]) & (tests["difference"] > 0) & ~tests["other"].isin(leaders)]
    beaten = list(means.index[means.index.isin(ours["other"][ours["significant"]])])
    unsure = [agent for agent in means.index if agent not in leaders and agent not in beaten]
    who, verb = _listed(leaders), "is" if len(leaders) == 1 else "are"
    if not unsure:
        return f"{who} {verb} ahead of {'every other agent' if len(beaten) > 2 else _listed(beaten)}."
    lead = f"{who} {verb} ahead of {_listed(beaten)}, but" if beaten else f"{who} scored highest, but"
    return f"{lead} {len(table)} seeds can't tell {'it' if len(leaders) == 1 else 'them'} from {_listed(unsure, 'or')}."


def cautions(tables: dict[str, pd.DataFrame]) -> list[str]:
    notes, n_seeds = [], max(map(len, tables.values()), default=0)
    if 0 < n_seeds < FEW_SEEDS:
        notes.append(f"With fewer than {FEW_SEEDS} seeds, intervals are wide and may miss their level.")
    agreeing = [
        f"{agent} on {env}"
        for env, table in tables.items()
        for agent in table
        if env != OVERALL and agent != "random" and table[agent].count() > 1 and table[agent].nunique() == 1
    ]
    if agreeing:
        which = _listed(agreeing) if len(agreeing) <= 4 else f"{len(agreeing)} pairs of agent and environment"
        notes.append(
            f"All seeds agree for {which}. Such an interval has no width, yet a rare failure may be unseen."
        )
    return notes


def _listed(names: list[str], joint: str = "and") -> str:
    if len(names) > 4:
        names = [*names[:2], f"{len(names) - 2} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {joint} {names[-1]}"
