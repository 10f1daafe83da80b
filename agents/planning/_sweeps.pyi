import numpy as np

from gymloom.agents.planning.choices import Choices

class Sweeper:
    underflowed: bool
    def __init__(self, choices: Choices, gamma: float, order: np.ndarray, layers: np.ndarray) -> None: ...
    def sweep(self, values: np.ndarray, absolute: float, relative: float) -> np.ndarray: ...
