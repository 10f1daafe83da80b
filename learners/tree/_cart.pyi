from collections.abc import Callable
from typing import Any

import numpy as np

class Tree:
    n_features: int
    n_outputs: int
    n_leaves: int
    depth: int
    @property
    def splits(self) -> np.ndarray: ...
    @property
    def values(self) -> np.ndarray: ...
    @property
    def gains(self) -> np.ndarray: ...

class RankedData:
    abandoned: bool
    def __init__(self, X: np.ndarray, targets: np.ndarray, n_outputs: int) -> None: ...

class Grower:
    def __init__(
        self,
        data: RankedData,
        criterion: str,
        max_depth: int,
        min_split: int,
        min_leaf: int,
        min_share: float,
        max_features: int,
    ) -> None: ...
    def grow(self, weights: np.ndarray, seed: int) -> Tree: ...

class Resampler:
    def __init__(self, weights: np.ndarray, n_draws: int, replace: bool) -> None: ...
    def draw(self, seed: int) -> np.ndarray: ...

def find_leaves(tree: Tree, X: np.ndarray, as_classes: bool) -> np.ndarray: ...
def sum_trees(trees: list[Tree], X: np.ndarray, votes: np.ndarray | None = None) -> np.ndarray: ...
def bag(grower: Grower, resampler: Resampler, seeds: list[int]) -> list[Tree]: ...
def boost(
    source: Grower | Callable[[np.ndarray, int], tuple[Any, np.ndarray]],
    start_weights: np.ndarray,
    n_classes: int,
    seeds: list[int],
    learning_rate: float,
) -> tuple[list[Any], np.ndarray, np.ndarray]: ...
