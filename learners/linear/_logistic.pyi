import numpy as np

from gymloom.learners.inputs import Matrix

class Objective:
    def __init__(
        self,
        X: Matrix,
        codes: np.ndarray,
        n_classes: int,
        weights: np.ndarray | None,
        C: float,
        fit_intercept: bool,
    ) -> None: ...

def quasi_newton(objective: Objective, point: np.ndarray, max_iter: int, tol: float) -> np.ndarray: ...
def gradient_descent(
    objective: Objective, point: np.ndarray, max_iter: int, tol: float, rate: float
) -> np.ndarray: ...
def predict(X: Matrix, weights: np.ndarray, bias: np.ndarray, soft: bool) -> np.ndarray: ...
