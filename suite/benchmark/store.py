"""The SQLite file that holds every finished run of a folder, and what each comparison asked for."""

import json
import sqlite3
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
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, key TEXT, seed INTEGER, finished TEXT, versions TEXT,"
    " steps INTEGER, score REAL, curve TEXT, details TEXT, error TEXT)",
    "CREATE INDEX runs_by_key ON runs (key)",
    "CREATE TABLE comparisons (id INTEGER PRIMARY KEY, manifest TEXT)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]


class Store:
    """Rows are only ever added. A run is found by its pairing's key and its seed, and the newest counts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def runs(self, key: str, up_to: int | None = None) -> dict[int, Run]:
        query = "SELECT seed, curve, details, error FROM runs WHERE key = ?1 AND (?2 IS NULL OR id <= ?2) ORDER BY id"
        rows = self._db.execute(query, (key, up_to))
        return {
            seed: Run(json.loads(curve), json.loads(details), error) for seed, curve, details, error in rows
        }

    def add_runs(self, key: str, runs: Iterable[tuple[int, Run]]) -> None:
        shared = datetime.now(UTC).isoformat(timespec="seconds"), json.dumps(library_versions())
        rows = []
        for seed, run in runs:
            steps, _, score = run.curve[-1] if run.curve else (None, None, None)
            rows.append(
                (key, seed, *shared, steps, score, json.dumps(run.curve), json.dumps(run.details), run.error)
            )
        with self._db:
            self._db.executemany("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def begin_comparison(self, manifest: dict[str, Any]) -> int:
        with self._db:
            return (
                self._db.execute(
                    "INSERT INTO comparisons VALUES (NULL, ?)", (json.dumps(manifest),)
                ).lastrowid
                or 0
            )

    def end_comparison(self, number: int) -> None:
        """Pin it to the runs that there are now, so that a later `--rerun` doesn't change its report."""
        with self._db:
            last_run = "json_set(manifest, '$.last_run', (SELECT max(id) FROM runs))"
            self._db.execute(f"UPDATE comparisons SET manifest = {last_run} WHERE id = ?", (number,))

    def manifest(self, number: int | None) -> dict[str, Any]:
        manifests = dict(self._db.execute("SELECT id, manifest FROM comparisons"))
        if (chosen := number or max(manifests, default=0)) not in manifests:
            raise ValueError(f"there is no comparison {chosen}: this folder holds {len(manifests)}")
        return {**json.loads(manifests[chosen]), "number": chosen}


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """The folder's store, made if need be; or one in memory."""
    path = ":memory:" if folder is None else folder / FILE_NAME
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            _prepare(connection, path)
            yield Store(connection)
    except sqlite3.Error as error:
        raise OSError(f"{path} can't be used as a store of runs: {error}") from error


def _prepare(db: sqlite3.Connection, path: Path | str) -> None:
    def is_empty() -> bool:
        return not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]

    if is_empty():
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in SCHEMA if is_empty() else []:  # another comparison may have got there first
                db.execute(statement)
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ValueError(f"{path} is not a store that gymloom wrote")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this gymloom reads up to {FORMAT_VERSION}; upgrade gymloom"
        )
