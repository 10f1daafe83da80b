import threading

import numpy as np

MOST_LAYERS: int

class Network:
    sizes: tuple[int, ...]
    state: np.ndarray
    heads: np.ndarray
    lock: threading.Lock
    def __init__(
        self,
        sizes: tuple[int, ...],
        heads: np.ndarray,
        rng: int,
        updates: int = 0,
        state: np.ndarray | None = None,
    ) -> None: ...
    def train(
        self, X: np.ndarray, codes: np.ndarray, batch_size: int, rate: float, strength: float
    ) -> None: ...
    def probabilities(self, X: np.ndarray) -> np.ndarray: ...
    def assess(self, X: np.ndarray, codes: np.ndarray, with_loss: bool) -> tuple[float, float]: ...
