"""Optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec

MODULES = {
    "deep": ("torch", "stable_baselines3", "sb3_contrib"),
    "cluster": ("distributed",),
    "tune": ("optuna",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in MODULES[extra])


def install_hint(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in a clone of gymloom'


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise ModuleNotFoundError(f"{feature} needs the '{extra}' extra: {install_hint(extra)}")
