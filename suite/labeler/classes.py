"""The class names and their keys."""

import difflib
import re
from collections.abc import Iterable
from itertools import count

from gymloom.data.table.layout import fold

MOST_CLASSES = 500


def _fold(name: str) -> str:
    """pandas writes the class 1 as 1.0 in a column that has blanks."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", fold(name))


class Classes:
    """Names in the order met, so that a key keeps its meaning. The first spelling of a name is kept."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._by_fold: dict[str, str] = {}
        for name in names:
            self.add(name)

    @property
    def names(self) -> list[str]:
        return list(self._by_fold.values())

    def find(self, name: str) -> str | None:
        return self._by_fold.get(_fold(name))

    def add(self, name: str) -> str:
        if len(self._by_fold) == MOST_CLASSES and not self.find(name):
            raise ValueError(f"there are more than {MOST_CLASSES} classes; is --column the label column?")
        return self._by_fold.setdefault(_fold(name), name.strip())

    def nearest(self, name: str) -> str | None:
        wanted = _fold(name)
        close = difflib.get_close_matches(wanted, self._by_fold, n=1, cutoff=0.7)
        close += [known for known in self._by_fold if known.startswith(wanted)]
        return self._by_fold[close[0]] if close else None

    def lookalikes(self) -> list[list[str]]:
        """Groups of names that differ only in punctuation or inner spaces, such as 'sign-in' and 'signin'."""
        groups: dict[str, list[str]] = {}
        for key, name in self._by_fold.items():
            groups.setdefault(re.sub(r"(?<=\D)[ ._!,;:-]+", "", key), []).append(name)
        return [names for names in groups.values() if len(names) > 1]

    def by_key(self) -> dict[str, str]:
        """Keys count from 1, except that a class named with a number is its own key."""
        free = (str(number) for number in count(1) if str(number) not in self._by_fold)
        return {key if key.isdecimal() else next(free): name for key, name in self._by_fold.items()}
