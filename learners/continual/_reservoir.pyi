import numpy as np

def admit(
    codes: np.ndarray,
    slots: np.ndarray,
    held: np.ndarray,
    seen: np.ndarray,
    filled: int,
    rng: int,
    rows: np.ndarray,
    kept: np.ndarray,
) -> tuple[int, int]: ...
