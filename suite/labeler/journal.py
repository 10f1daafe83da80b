"""The answers file: one JSON record a line, only ever appended to. docs/label.md gives the format."""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from gymloom.core.files import atomic_write
from gymloom.data.table.reader import name_key

FORMAT, FORMAT_VERSION = "gymloom-answers", 1
FIELDS: dict[str, dict[str, Any]] = {
    "sitting": {"by": str},
    "classes": {"column": str, "names": list},
    "answer": {
        "column": str,
        "label": str | None,
        "audit": bool,
        "row": int,
        "id": str | None,
        "cells": dict,
        "sheet": str | None,
    },
    "undo": {"answer": int},
    "output": {"sha256": str},
}
OPTIONAL: dict[str, Any] = {"sheet": None}


@dataclass(frozen=True, eq=False)
class Answer:
    """A label, or with None a skip, and the row as it was when asked."""

    number: int
    label: str | None
    audit: bool
    row: int
    id: str | None
    cells: dict[str, str]
    sheet: str | None


class Journal:
    """What was answered and written for one table, as events on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._records: list[dict[str, Any]] = []
        self._size = -1  # of the file, when it is known to hold exactly `_records`

    def load(self) -> None:
        data = self.path.read_bytes() if self.path.exists() else b""
        lines = data.split(b"\n")
        self._records, self._size = [], len(data) if data.endswith(b"\n") else -1
        if data.strip():
            self._check_header(_parse(lines[0]))
        for number, line in enumerate(lines[1:], 2):
            record = _parse(line)
            # Numbers rise, or an undo in two files joined together would take back two answers.
            if _is_valid(record) and record["n"] > self._last_number:
                self._records.append(record)
            elif line.strip() and number < len(lines):  # an unfinished last line was never confirmed
                raise ValueError(f"{self.path}, line {number} is damaged; repair or delete that line")

    @property
    def _last_number(self) -> int:
        return self._records[-1]["n"] if self._records else 0

    def _check_header(self, header: dict[str, Any]) -> None:
        if header.get("format") != FORMAT or not isinstance(header.get("version"), int):
            raise ValueError(f"{self.path} is not a gymloom answers file; name another with --answers")
        if header["version"] > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {header['version']}, and this gymloom reads up to "
                f"{FORMAT_VERSION}; upgrade gymloom to open it"
            )

    @contextmanager
    def locked(self, table: Path) -> Iterator[None]:
        """Load the file and keep other labelers out. The system frees the lock when a process dies."""
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            self.load()
            holder = next((f" by {record['by']}" for record in reversed(self._events("sitting"))), "")
            raise OSError(f"{table} is already being labelled{holder}; quit there first") from None
        except OSError as error:
            raise OSError(
                f"can't keep answers in {self.path.parent} ({error.strerror}); name a file elsewhere with "
                "--answers, and another with --out"
            ) from error
        try:
            self.load()
            self._append(
                "sitting", by=f"{psutil.Process().username()}@{platform.node()}, process {os.getpid()}"
            )
            yield
        finally:
            lock.release()

    def answers(self, column: str) -> list[Answer]:
        """The answers that stand, oldest first."""
        undone = {record["answer"] for record in self._events("undo")}
        return [_answer(record) for record in self._events("answer", column) if record["n"] not in undone]

    def classes(self, column: str) -> list[str]:
        return next((record["names"] for record in reversed(self._events("classes", column))), [])

    def wrote(self, sha256: str) -> bool:
        return any(record["sha256"] == sha256 for record in self._events("output"))

    def add_answer(self, column: str, label: str | None, audit: bool, **row: Any) -> Answer:
        """`row` holds the fields of an Answer that say which row it was."""
        return _answer(self._append("answer", column=column, label=label, audit=audit, **row))

    def add_undo(self, answer: Answer) -> None:
        self._append("undo", answer=answer.number)

    def add_classes(self, column: str, names: list[str]) -> None:
        if names != self.classes(column):
            self._append("classes", column=column, names=list(names))

    def add_output(self, sha256: str) -> None:
        self._append("output", sha256=sha256)

    def _events(self, event: str, column: str | None = None) -> list[dict[str, Any]]:
        records = [record for record in self._records if record["event"] == event]
        return (
            records if column is None else [r for r in records if name_key(r["column"]) == name_key(column)]
        )

    def _append(self, event: str, **fields: Any) -> dict[str, Any]:
        """Return only once the record is on disk."""
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        record = {"n": self._last_number + 1, "event": event, "time": now, **fields}
        try:
            self._restore()
            self._records.append(record)
            with self.path.open("ab") as file:
                self._size += file.write(_line(record))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(
                f"can't write to {self.path} ({error.strerror}); the answers confirmed so far are safe"
            ) from error
        return record

    def _restore(self) -> None:
        """Write the file whole if it is new, ends in an unfinished line, or was removed or replaced."""
        exists = self.path.exists()
        if exists and self.path.stat().st_size == self._size:
            return
        found = self.path.read_bytes() if exists else b""
        numbered = {record["n"]: record for record in self._records}
        if any(numbered.get(r["n"]) != r for r in map(_parse, found.split(b"\n")) if _is_valid(r)):
            # Records that aren't ours, as from a synced folder, are someone's answers too.
            with atomic_write(f"{self.path}.replaced-{datetime.now():%Y%m%d-%H%M%S-%f}") as file:
                file.write(found)
        header = {"format": FORMAT, "version": FORMAT_VERSION}
        with atomic_write(self.path) as file:
            self._size = file.write(b"".join(map(_line, [header, *self._records])))


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return {}
    return record if isinstance(record, dict) else {}


def _is_valid(record: dict[str, Any]) -> bool:
    fields = FIELDS.get(str(record.get("event")), {})
    if not fields or not all(
        isinstance((OPTIONAL | record).get(key, ...), kind) for key, kind in (fields | {"n": int}).items()
    ):
        return False
    names = record["names"] if "names" in fields else []
    label = [record["label"]] if "label" in fields and record["label"] is not None else []
    cells = record["cells"].values() if "cells" in fields else []
    are_texts = all(isinstance(text, str) for text in [*names, *label, *cells])
    return are_texts and all(name.strip() for name in [*names, *label])


def _answer(record: dict[str, Any]) -> Answer:
    known = OPTIONAL | record
    return Answer(record["n"], *(known[field] for field in ("label", "audit", "row", "id", "cells", "sheet")))
