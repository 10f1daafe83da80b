import numpy as np

def admit(
    codes: np.ndarray,
    slots: np.ndarray,
    held: np.ndarray,
    seen: np.ndarray,
    state: np.ndarray,
    rows: np.ndarray,
    kept: np.ndarray,
) -> None: ...
