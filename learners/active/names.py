"""The strategies' names, importable without scikit-learn. Their order numbers the environment's actions."""

STRATEGY_NAMES = (
    "entropy",
    "margin",
    "least_confident",
    "committee",
    "cluster",
    "density",
    "farthest",
    "coverage",
    "uncertain_coverage",
    "random",
    "auto",
)
