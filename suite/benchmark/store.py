"""The SQLite file that holds every finished run of a folder, and what each comparison asked for."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gymloom.benchmark.fingerprint import library_versions
from gymloom.benchmark.runs import Run

FILE_NAME = "runs.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"loom")

SCHEMA = [
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, finished TEXT, versions TEXT, steps INTEGER, score REAL,"
    " key TEXT, seed INTEGER, curve TEXT, details TEXT, error TEXT, checksum INTEGER)",
    "CREATE INDEX runs_by_key ON runs (key)",
    "CREATE TABLE comparisons (id INTEGER PRIMARY KEY, manifest TEXT, last_run INTEGER, checksum INTEGER)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]
# SQLite's errors that are the fault of the disk or of another process, rather than of the file's contents.
NOT_DAMAGE = (
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_BUSY",
    "SQLITE_CANTOPEN",
    "SQLITE_READONLY",
    "SQLITE_PERM",
)


def _sealed(*values: Any) -> tuple[Any, ...]:
    """SQLite doesn't notice a changed byte inside a value, so each row ends in a checksum."""
    return *values, zlib.crc32(ascii(values).encode())


def _unsealed(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if _sealed(*row[:-1]) != row:
        raise sqlite3.DatabaseError("a row doesn't match its checksum")
    return row[:-1]


class Store:
    """Runs are only ever added. One is found by its pairing's key and its seed, and the newest counts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def runs(self, key: str, up_to: int | None = None) -> dict[int, Run]:
        rows = self._db.execute(
            "SELECT key, seed, curve, details, error, checksum FROM runs"
            " WHERE key = :key AND (:last IS NULL OR id <= :last) ORDER BY id",
            {"key": key, "last": up_to},
        )
        return {
            seed: Run(json.loads(curve), json.loads(details), error)
            for _, seed, curve, details, error in map(_unsealed, rows)
        }

    def add_runs(self, key: str, runs: Iterable[tuple[int, Run]]) -> None:
        shared = datetime.now(UTC).isoformat(timespec="seconds"), json.dumps(library_versions())
        rows = []
        for seed, run in runs:
            steps, _, score = run.curve[-1] if run.curve else (None, None, None)
            result = _sealed(key, seed, json.dumps(run.curve), json.dumps(run.details), run.error)
            rows.append((*shared, steps, score, *result))
        with self._db:
            self._db.executemany("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def begin_comparison(self, manifest: dict[str, Any]) -> int:
        with self._db:
            row = _sealed(json.dumps(manifest), None)
            return self._db.execute("INSERT INTO comparisons VALUES (NULL, ?, ?, ?)", row).lastrowid or 0

    def end_comparison(self, number: int) -> None:
        """Pin it to the runs that there are now, so that a later `--rerun` doesn't change its report."""
        query = "SELECT manifest, (SELECT max(id) FROM runs) FROM comparisons WHERE id = ?"
        _, *end = _sealed(*self._db.execute(query, (number,)).fetchone())
        with self._db:
            self._db.execute("UPDATE comparisons SET last_run = ?, checksum = ? WHERE id = ?", (*end, number))

    def manifest(self, number: int | None) -> dict[str, Any]:
        """Of the comparison with this number, or else of the latest."""
        (latest,) = self._db.execute("SELECT coalesce(max(id), 0) FROM comparisons").fetchone()
        query = "SELECT manifest, last_run, checksum FROM comparisons WHERE id = ?"
        if (row := self._db.execute(query, (chosen := number or latest,)).fetchone()) is None:
            raise ValueError(f"there is no comparison {chosen or 1}: this folder holds {latest}")
        manifest, last_run = _unsealed(row)
        return {**json.loads(manifest), "number": chosen, "last_run": last_run}


def holds_store(folder: Path | None) -> bool:
    """An empty file is none: it is left by a comparison that was stopped as it began."""
    return folder is not None and (folder / FILE_NAME).is_file() and (folder / FILE_NAME).stat().st_size > 0


def require_unclaimed(folder: Path | None) -> None:
    """Refuse a folder in which a report would overwrite someone's own files."""
    if folder is not None and not (folder / FILE_NAME).exists():
        for path in (folder / "report.html", folder / "scores.csv"):
            if path.exists():
                raise FileExistsError(
                    f"{path} isn't from a comparison, and would be overwritten; choose another folder"
                )


@contextmanager
def open_store(folder: Path | None, create: bool = False) -> Iterator[Store]:
    """The folder's store, or a new one in memory."""
    path = ":memory:" if folder is None else folder / FILE_NAME
    if folder is not None and create:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            _prepare(connection, path)
            yield Store(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damaged bytes
        if (getattr(error, "sqlite_errorname", None) or "").startswith(NOT_DAMAGE):
            raise OSError(f"{path} can't be used: {error}. The runs stored so far are safe") from error
        raise ValueError(
            f"{path} is damaged, or is not a store that gymloom wrote ({error}); move it, or choose another folder"
        ) from error


def _prepare(db: sqlite3.Connection, path: Path | str) -> None:
    def is_new() -> bool:
        return not db.execute("PRAGMA schema_version").fetchone()[0]

    if is_new():
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in SCHEMA if is_new() else []:  # another comparison may have got there first
                db.execute(statement)
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it has another program's mark")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this gymloom reads up to {FORMAT_VERSION}; upgrade gymloom"
        )
