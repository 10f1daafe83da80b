"""Step sizes and exploration rates that change. They are data, not callables, so they compile and save."""

from dataclasses import asdict, astuple, dataclass
from typing import Any, NoReturn

from gymloom.core.checks import count, number, positive


class Schedule:
    def __mul__(self, other: object) -> NoReturn:
        raise TypeError(
            f"{self} is a schedule, not a number; in an update rule, use self.step_size(state, action)"
        )

    __rmul__ = __mul__


@dataclass(frozen=True)
class _OverSteps(Schedule):
    start: float
    end: float
    steps: int

    def __post_init__(self) -> None:
        check = positive if isinstance(self, Exponential) else number
        object.__setattr__(self, "start", check("a schedule's start", self.start))
        object.__setattr__(self, "end", check("a schedule's end", self.end))
        object.__setattr__(self, "steps", count("a schedule's steps", self.steps, 1))


class Linear(_OverSteps):
    """From `start` to `end` in a straight line over the agent's first `steps` steps, and then `end`."""


class Exponential(_OverSteps):
    """From `start` to `end` by the same factor at each of the agent's first `steps` steps, and then `end`."""


@dataclass(frozen=True)
class Visits(Schedule):
    """`(offset + 1) / (offset + n)` on the n-th visit, but at least `floor`. An offset of 0 gives a plain mean.

    A step size counts the visits to the state-action pair; ε and the temperature count those to the state.
    """

    offset: float = 20.0
    floor: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "offset", number("a schedule's offset", self.offset, 0))
        object.__setattr__(self, "floor", number("a schedule's floor", self.floor, 0, 1))


Rate = float | Schedule
SCHEDULES: dict[str, Any] = {kind.__name__: kind for kind in (Linear, Exponential, Visits)}


def checked_rate(name: str, rate: Any, check: Any) -> Rate:
    """Apply `check` to a constant, or to both ends of a schedule."""
    if isinstance(rate, _OverSteps):
        for end in astuple(rate)[:2]:
            check(name, end)
    elif callable(rate):
        raise TypeError(
            f"{name} takes a number, or Linear, Exponential or Visits; a function can't be compiled"
        )
    return rate if isinstance(rate, Schedule) else check(name, rate)


def as_struct(rate: Rate) -> dict[str, Any]:
    """The kernel's one form for them all."""
    struct = {
        "start": 0,
        "end": 0,
        "steps": 0,
        "geometric": isinstance(rate, Exponential),
        "scale": 0,
        "offset": 1,
    }
    if isinstance(rate, Visits):
        return {**struct, "end": rate.floor, "scale": rate.offset + 1, "offset": rate.offset}
    return {**struct, **(asdict(rate) if isinstance(rate, _OverSteps) else {"end": rate})}


def to_json(value: Any) -> Any:
    return {"schedule": type(value).__name__, **vars(value)} if isinstance(value, Schedule) else value


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return SCHEDULES[value["schedule"]](**{k: v for k, v in value.items() if k != "schedule"})
    return value
