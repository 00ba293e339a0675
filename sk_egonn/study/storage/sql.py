"""A run in a SQL database, written once for SQLite and PostgreSQL."""

import json
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa

from ..._types import Json
from ..trial import Report, Trial
from . import schema
from .base import BEGINNING, Change, Logged, Revision, StorageError
from .schema import DOCUMENTS, REPORTS, REVISIONS, TRIALS, WORKERS

T = TypeVar("T")

# Statements are built once, since building one costs as much as running it.
_RUN, _WORKER = (sa.bindparam(name, type_=schema.TEXT) for name in ("of_run", "of_worker"))
_AFTER, _LAST = (sa.bindparam(name, type_=sa.Integer) for name in ("after", "last"))


def _between(table: sa.Table, *columns: sa.ColumnElement) -> sa.Select:
    logged = table.c.run == _RUN, table.c.revision > _AFTER, table.c.revision <= _LAST
    return sa.select(*columns).where(*logged).order_by(table.c.revision)


_REVISIONS = sa.select(REVISIONS.c.revision, REVISIONS.c.stamp).where(REVISIONS.c.run == _RUN)
_SINCE = _REVISIONS.where(REVISIONS.c.revision >= _AFTER)
_FIRST_TWO = _SINCE.order_by(REVISIONS.c.revision).limit(2)
_HEAD = _SINCE.order_by(REVISIONS.c.revision.desc()).limit(1)
_TRIALS = _between(TRIALS, *TRIALS.c[Trial._fields])
_LOG = _between(TRIALS, TRIALS.c.revision, *TRIALS.c[Trial._fields])
# The cast keeps a prepared statement valid when another process widens the column.
_REPORTS = _between(REPORTS, REPORTS.c.number, REPORTS.c.step.cast(sa.BigInteger), REPORTS.c.value)
_DOCUMENTS = _between(DOCUMENTS, DOCUMENTS.c.name, DOCUMENTS.c.content)
_PROBLEMS = (
    sa.select(DOCUMENTS.c.content)
    .where(DOCUMENTS.c.run == _RUN, DOCUMENTS.c.name == "problem")
    .order_by(DOCUMENTS.c.revision)
)
_ONE_WORKER = WORKERS.c.run == _RUN, WORKERS.c.worker == _WORKER


class SQLStorage(ABC):
    """A subclass connects, makes the tables, and knows which errors are worth waiting out."""

    is_shared = True

    def __init__(self, run: str) -> None:
        self.run = run

    @abstractmethod
    def transact(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        """Do the work in one transaction. It may be tried again, even if it was committed."""

    def definitions(self) -> list[Json]:
        run = {"of_run": self.run}
        contents = self.transact(lambda db: db.scalars(_PROBLEMS, run).all(), write=False)
        return [json.loads(content)["definition"] for content in contents]

    def run_names(self) -> list[str]:
        query = sa.select(REVISIONS.c.run).where(REVISIONS.c.revision == 1)
        return sorted(self.transact(lambda db: db.scalars(query).all(), write=False))

    def _next(self, db: sa.Connection, after: Revision) -> Revision | None:
        """The revision that follows `after`, which must be in the log."""
        found = [
            Revision(*row)
            for row in db.execute(_FIRST_TWO, {"of_run": self.run, "after": after.number})
        ]
        if after != BEGINNING and (not found or found.pop(0) != after):
            raise StorageError(
                f"{self} no longer holds what this run stored in it: was it replaced by a backup? "
                "Put the newer one back, or open it anew to go on from what it holds."
            )
        return found[0] if found else None

    def read(self, after: Revision) -> tuple[Revision, Change]:
        def fetch(db: sa.Connection) -> tuple[Revision, list[list[sa.Row]]]:
            if self._next(db, after) is None:
                return after, [[], [], []]
            span = {"of_run": self.run, "after": after.number}
            head = Revision(*db.execute(_HEAD, span).one())
            queries = _TRIALS, _REPORTS, _DOCUMENTS
            return head, [
                list(db.execute(query, span | {"last": head.number}).all()) for query in queries
            ]

        head, (trials, reports, documents) = self.transact(fetch, write=False)
        latest = {row[0]: row for row in trials}
        return head, Change(
            [schema.to_trial(*latest[number]) for number in sorted(latest)],
            [Report(*row) for row in reports],
            {name: json.loads(content) for name, content in dict(map(tuple, documents)).items()},
        )

    def log(self, after: int, last: int) -> list[Logged]:
        span = {"of_run": self.run, "after": after, "last": last}
        rows = self.transact(lambda db: db.execute(_LOG, span).all(), write=False)
        return [Logged(revision, schema.to_trial(*fields)) for revision, *fields in rows]

    def append(self, after: Revision, change: Change) -> Revision | None:
        revision = Revision(after.number + 1, uuid.uuid4().hex)

        def store(db: sa.Connection) -> Revision:
            if (taken := self._next(db, after)) is None:
                schema.insert(db, self.run, revision, time.time(), change)
            return taken or revision  # it is ours too if only the answer to a commit was lost

        try:
            return revision if self.transact(store, write=True) == revision else None
        except sa.exc.IntegrityError:
            return None

    def beat(self, worker: str) -> None:
        def count(db: sa.Connection) -> None:
            update = WORKERS.update().where(*_ONE_WORKER).values(beats=WORKERS.c.beats + 1)
            if not db.execute(update, {"of_run": self.run, "of_worker": worker}).rowcount:
                db.execute(WORKERS.insert(), {"run": self.run, "worker": worker, "beats": 1})

        self.transact(count, write=True)

    def beats(self) -> dict[str, int]:
        query = sa.select(WORKERS.c.worker, WORKERS.c.beats).where(WORKERS.c.run == self.run)
        return self.transact(lambda db: dict(map(tuple, db.execute(query))), write=False)

    def sign_off(self, worker: str) -> None:
        delete = WORKERS.delete().where(*_ONE_WORKER)
        names = {"of_run": self.run, "of_worker": worker}
        self.transact(lambda db: db.execute(delete, names), write=True)
