"""Runs on a PostgreSQL server, whatever its defaults."""

import functools
import os
import time
from collections.abc import Callable

import sqlalchemy as sa

from . import schema
from .base import Change, Revision, StorageError
from .encodings import codec_of
from .passwords import SecretURL
from .sql import SQLStorage, T

# Seconds for which a server may be away: long enough for a restart once it has been reached,
# and short before that, when the address is more likely wrong.
FIRST_PATIENCE, PATIENCE, RETRY_SECONDS = 3, 300, 0.2
# The server ends the transaction of a writer that is silent for so long, as a suspended one is.
# Those that wait for it start again meanwhile, so suspended ones cannot queue up for the lock.
IDLE_SECONDS, LOCK_SECONDS = 30, 5
LOCK_NOT_AVAILABLE = "55P03"  # the SQLSTATE of having waited that long
CREATION_LOCK = int.from_bytes(b"EGON")
MAX_NARROW_STEP = 2**31 - 1  # version 0.2.0 made the column `step` a 32-bit integer

_SET_TIMEOUTS = sa.text(
    "SELECT set_config('idle_in_transaction_session_timeout', :idle, true),"
    " set_config('lock_timeout', :lock, true)"
)


@functools.cache
def _engine(url: str, process: int) -> sa.Engine:
    """A forked process must not use its parent's connections."""
    engine = sa.create_engine(
        url,
        pool_size=2,
        isolation_level="READ COMMITTED",  # the revisions' key already serialises the writers
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
    )
    # Many rows go in one statement, not through psycopg's pipeline. The server does not count a
    # client that stops inside a pipeline as idle, and would let it keep its lock.
    engine.dialect.use_insertmanyvalues_wo_returning = True
    return engine


class PostgresStorage(SQLStorage):
    def __init__(self, url: str, run: str) -> None:
        super().__init__(run)
        self.url = url
        self._prepared: sa.Engine | None = None  # the one with which the server was reached
        try:
            self._engine()
        except ImportError as error:
            raise ImportError(
                'PostgreSQL needs the "postgres" extra: in the project, run pip install '
                '".[postgres]", and begin the URL with postgresql+psycopg://.'
            ) from error
        except (sa.exc.ArgumentError, ValueError):  # their messages may quote the password
            raise ValueError(
                f"{self} is not a URL like postgresql+psycopg://user@host/database."
            ) from None

    def __str__(self) -> str:
        return str(self.url)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_prepared": None}

    def _engine(self) -> sa.Engine:
        url = self.url.with_password if isinstance(self.url, SecretURL) else self.url
        return _engine(url, os.getpid())

    def append(self, after: Revision, change: Change) -> Revision | None:
        if any(report.step > MAX_NARROW_STEP for report in change.reports):
            self.transact(_widen_steps, write=True)
        return super().append(after, change)

    def transact(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        if self._prepared is not self._engine():
            self._attempt(self._prepare, write=True)
            self._prepared = self._engine()
        return self._attempt(work, write)

    def _attempt(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        """Time counts from the first failure, since we may have been suspended before it."""
        first_failure, was_reached = None, self._prepared is not None
        while True:
            try:
                with self._engine().begin() as db:
                    was_reached = True
                    if write:
                        limits = {"idle": f"{IDLE_SECONDS}s", "lock": f"{LOCK_SECONDS}s"}
                        db.execute(_SET_TIMEOUTS, limits)
                    return work(db)
            except sa.exc.IntegrityError:
                raise
            except sa.exc.DBAPIError as error:
                first_failure = first_failure or time.monotonic()
                patience = PATIENCE if was_reached else FIRST_PATIENCE
                if not _may_pass(error) or time.monotonic() - first_failure >= patience:
                    raise self._unusable(str(error.orig)) from None
            time.sleep(RETRY_SECONDS)

    def _prepare(self, db: sa.Connection) -> None:
        encoding = db.exec_driver_sql("SHOW server_encoding").scalar_one()
        db.dialect.server_codec = codec_of(encoding)  # type: ignore[attr-defined]
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(CREATION_LOCK)))
        if not sa.inspect(db).has_table(schema.FORMAT.name):
            schema.create(db)
        schema.check_version(db.execute(sa.select(schema.FORMAT)).scalar_one(), self)

    def _unusable(self, cause: str) -> StorageError:
        message = f"{self} cannot be used: {cause}"
        if "password" in cause and not isinstance(self.url, SecretURL):
            message += (
                "\nThe URL has no password; a pickle never keeps one. Set PGPASSWORD, add it to "
                "~/.pgpass, or give the whole URL again with set_params(storage=...)."
            )
        return StorageError(message)


def _may_pass(error: sa.exc.DBAPIError) -> bool:
    """Whether the server is away, has ended our session, or keeps us waiting for a lock."""
    if error.connection_invalidated or error.statement is None:
        return True
    return bool(error.orig.diag.sqlstate == LOCK_NOT_AVAILABLE)  # type: ignore[union-attr]


def _widen_steps(db: sa.Connection) -> None:
    """It is done only when a step needs it, since only the table's owner may."""
    table = schema.REPORTS.name
    kinds = {column["name"]: column["type"] for column in sa.inspect(db).get_columns(table)}
    if not isinstance(kinds["step"], sa.BigInteger):
        db.exec_driver_sql(f"ALTER TABLE {table} ALTER COLUMN step TYPE bigint")
