"""Runs on a PostgreSQL server."""

import functools
import os
import time
from collections.abc import Callable

import sqlalchemy as sa

from . import schema
from .base import StorageError
from .location import SecretURL
from .sql import SQLStorage, T

# Seconds for which a server may be away: long enough for a restart once it has been reached,
# and short before that, when the address is more likely wrong.
FIRST_PATIENCE, PATIENCE, RETRY_SECONDS = 3, 300, 0.2
CREATION_LOCK = int.from_bytes(b"EGON")


@functools.cache
def _engine(url: str, process: int) -> sa.Engine:
    """A forked process must not use its parent's connections."""
    return sa.create_engine(url, pool_size=2, connect_args={"connect_timeout": 10})


class PostgresStorage(SQLStorage):
    def __init__(self, url: SecretURL, run: str) -> None:
        super().__init__(run)
        self.url, self._ready = url, False
        try:
            _engine(url, os.getpid())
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
        return self.url.masked()

    def transact(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        if not self._ready:
            self._attempt(self._prepare, FIRST_PATIENCE)
            self._ready = True
        return self._attempt(work, PATIENCE)

    def _attempt(self, work: Callable[[sa.Connection], T], patience: float) -> T:
        deadline = time.monotonic() + patience
        while True:
            try:
                with _engine(self.url, os.getpid()).begin() as db:
                    return work(db)
            except sa.exc.IntegrityError:
                raise
            except sa.exc.DBAPIError as error:
                is_away = error.connection_invalidated or error.statement is None
                if not is_away or time.monotonic() > deadline:
                    raise StorageError(f"{self} cannot be used: {error.orig}") from None
            time.sleep(RETRY_SECONDS)

    def _prepare(self, db: sa.Connection) -> None:
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(CREATION_LOCK)))
        if not sa.inspect(db).has_table(schema.FORMAT.name):
            schema.create(db)
        schema.check_version(db.execute(sa.select(schema.FORMAT)).scalar_one(), self)
