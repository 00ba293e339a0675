"""A history kept in a SQLite file. docs/storage.md describes the format."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..space.axes import Choice
from ..space.constraints import Constraint
from ..space.space import Space
from .history import History, Row

APPLICATION_ID = int.from_bytes(b"EGON")
FORMAT_VERSION = 1
LOCK_SECONDS = 3600  # another process holds the lock for as long as its ask takes

PLAIN_COLUMNS = ("status", "origin", "owner", "asked_at", "told_at", "ask_seconds", "message")
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE run (definition TEXT NOT NULL, memory TEXT NOT NULL)",
    """CREATE TABLE points (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, position INTEGER UNIQUE NOT NULL,
        point TEXT NOT NULL, outcomes TEXT NOT NULL, status TEXT NOT NULL, origin TEXT NOT NULL,
        owner TEXT, asked_at REAL, told_at REAL, ask_seconds REAL, message TEXT NOT NULL)""",
)


class StoredHistory(History):
    """Each transaction opens the file, catches up with other processes, and commits."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        space: Space,
        direction: str,
        constraints: Sequence[Constraint],
    ) -> None:
        super().__init__()
        self.path, self.space = Path(path).expanduser().absolute(), space
        self.outcome_names = ["value", *(constraint.name for constraint in constraints)]
        self.definition = _definition(space, direction, constraints)
        self._revision, self._changed = 0, set[int]()
        self._checked = False
        for axis in space.axes:
            if isinstance(axis, Choice) and len(set(axis.labels)) < len(axis.labels):
                raise ValueError(
                    f"Storage cannot tell the categories of {axis.name!r} apart: {axis.labels}. "
                    "Use named functions, or strings that stand for them."
                )
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The storage's folder {self.path.parent} does not exist.")

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS, isolation_level=None)) as db:
            try:
                self._begin(db, write)
                self._catch_up(db)
                stored_memory = json.dumps(self.memory)
                yield
                self._write(db)
                if (memory := json.dumps(self.memory)) != stored_memory:
                    db.execute("UPDATE run SET memory = ?", [memory])
                db.execute("COMMIT")
            except BaseException:  # the file rolls back, so read it afresh next time
                self.clear()
                self._revision, self._checked = 0, False
                raise
            finally:
                self._changed.clear()

    def put(self, index: int, row: Row) -> None:
        super().put(index, row)
        self._changed.add(index)

    def _begin(self, db: sqlite3.Connection, write: bool) -> None:
        foreign = ValueError(f"{self.path} is not an sk_egonn storage file; choose another path.")
        try:
            db.execute("BEGIN IMMEDIATE" if write or not self.path.stat().st_size else "BEGIN")
            (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise foreign from error
            raise
        if not tables and self._checked:
            raise FileNotFoundError(f"{self.path} was removed in mid-run; put it back to go on.")
        if not self.path.stat().st_size:
            for statement in SCHEMA:
                db.execute(statement)
            db.execute("INSERT INTO run VALUES (?, '{}')", [json.dumps(self.definition)])
        if not self._checked:
            if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise foreign
            self._check(db)
            self._checked = True

    def _check(self, db: sqlite3.Connection) -> None:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has the newer format {version}, and this sk_egonn reads up to "
                f"{FORMAT_VERSION}; upgrade sk_egonn."
            )
        stored = json.loads(db.execute("SELECT definition FROM run").fetchone()[0])
        differences = [
            f"{key} is {stored.get(key, 'absent')} there, {self.definition.get(key, 'absent')} here"
            for key in stored | self.definition
            if stored.get(key) != self.definition.get(key)
        ]
        if differences:
            raise ValueError(
                f"{self.path} records another run: {'; '.join(differences)}. Restore the "
                "settings, or choose another path and pass the old results to fit."
            )

    def _catch_up(self, db: sqlite3.Connection) -> None:
        self.memory = json.loads(db.execute("SELECT memory FROM run").fetchone()[0])
        if (
            db.execute("SELECT 1 FROM points WHERE revision <= ?", [self._revision]).fetchone()
            is None
        ):
            self.clear()  # everything that we knew was replaced
        query = "SELECT * FROM points WHERE revision > ? ORDER BY +position"
        for revision, index, point, outcomes, *plain in db.execute(query, [self._revision]):
            known = json.loads(outcomes)
            vector = np.array([known[name] for name in self.outcome_names], dtype=float)
            super().put(index, Row(self.space.from_plain(json.loads(point)), vector, *plain))
            self._revision = max(self._revision, revision)

    def _write(self, db: sqlite3.Connection) -> None:
        """Replacing a row gives it the next revision, which is how others find it."""
        if not self._changed:
            return
        db.execute("DELETE FROM points WHERE position >= ?", [len(self.rows)])
        records = (self._record(index) for index in sorted(self._changed))
        db.executemany("REPLACE INTO points VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", records)
        (self._revision,) = db.execute("SELECT max(revision) FROM points").fetchone()

    def _record(self, index: int) -> tuple[Any, ...]:
        row = self.rows[index]
        # JSON has no NaN or infinity.
        values = [x if math.isfinite(x) else str(x) for x in row.outcomes.tolist()]
        outcomes = dict(zip(self.outcome_names, values, strict=True))
        plain = (getattr(row, column) for column in PLAIN_COLUMNS)
        return index, json.dumps(self.space.to_plain(row.codes)), json.dumps(outcomes), *plain


def _definition(space: Space, direction: str, constraints: Sequence[Constraint]) -> dict[str, Any]:
    """What must stay the same for a stored run to go on. No order matters in it."""
    definition: dict[str, Any] = {"direction": direction}
    for constraint in constraints:
        kind = "cheap" if constraint.func else "simulated"
        definition[f"constraint {constraint.name}"] = [kind, *map(str, constraint.bounds)]
    branches = sorted(space.description(), key=lambda branch: json.dumps(branch, sort_keys=True))
    for name in space.names:
        definition[f"space {name}"] = [branch.get(name) for branch in branches]
    return definition
