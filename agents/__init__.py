"""Tabular agents, exact planning and the Stable-Baselines3 baselines."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# These need the `deep` extra, and `import *` must work without it.
__all__ = [name for name in __all__ if name not in ("Baseline", "FiniteVecEnv")]
