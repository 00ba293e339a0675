"""Runs in a SQLite file."""

import functools
import os
import sqlite3
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

import sqlalchemy as sa

from ..._types import Json
from . import migration, schema
from .base import StorageError
from .sql import SQLStorage, T

APPLICATION_ID = int.from_bytes(b"EGON")
SMALLEST_PAGE = 512  # bytes
POLL_SECONDS = 0.0005  # SQLite's own waits grow to 100 ms, and are deaf to Ctrl-C
LOCK_SECONDS = 600  # our own locks last milliseconds, so by then another program holds it

_URI: ContextVar[str] = ContextVar("the file to connect to")


@functools.cache
def _engine() -> sa.Engine:
    """One for all files, so that each statement is compiled once. It keeps no file open."""

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(_URI.get(), timeout=0, isolation_level=None, uri=True)

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


class SQLiteStorage(SQLStorage):
    def __init__(self, path: str | os.PathLike[str], run: str) -> None:
        super().__init__(run)
        self.path, self._ready = Path(path).expanduser().absolute(), False
        self._uri = self.path.as_uri()
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The storage's folder {self.path.parent} does not exist.")
        if self.path.is_dir():
            raise IsADirectoryError(f"The storage {self} is a folder; name a file in it.")

    def __str__(self) -> str:
        return str(self.path)

    def definitions(self) -> list[Json]:
        if not self._ready and self.run == migration.RUN:
            old = self._attempt(
                lambda db: self._version(db) == 1 and migration.definition(db), write=False
            )
            if old:
                return [old]
        return super().definitions()

    def run_names(self) -> list[str]:
        """Asking makes no file."""
        if not self.path.exists():
            raise FileNotFoundError(f"There is no file {self}.")
        return super().run_names() if self.path.stat().st_size else []

    def transact(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        if not self._ready:
            if self._attempt(self._version, write=False) < schema.VERSION:
                self._attempt(self._upgrade, write=True)
            self._ready = True
        return self._attempt(work, write)

    def _attempt(self, work: Callable[[sa.Connection], T], write: bool) -> T:
        """Once the run has begun, a missing file is never made anew."""
        _URI.set(f"{self._uri}?mode={'rw' if self._ready else 'rwc'}")
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                with _engine().begin() as db:
                    db.exec_driver_sql("BEGIN EXCLUSIVE" if write else "BEGIN")
                    return work(db)
            except sa.exc.DBAPIError as error:
                name = getattr(error.orig, "sqlite_errorname", "")
                if name == "SQLITE_NOTADB" and not self._ready:
                    raise self._foreign() from None
                if not name.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise self._diagnosis(name, error.orig) from None
            time.sleep(POLL_SECONDS)

    def _version(self, db: sa.Connection) -> int:
        """0 for an empty file. SQLite overlooks a short last page, so the size is checked too."""
        owner, version, page_size = (
            db.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("application_id", "user_version", "page_size")
        )
        if not (size := self.path.stat().st_size):
            return 0
        if owner != APPLICATION_ID or size < SMALLEST_PAGE:
            raise self._foreign()
        if size % page_size:
            raise self._broken("it has been cut short")
        schema.check_version(version, self)
        return int(version)

    def _upgrade(self, db: sa.Connection) -> None:
        if (version := self._version(db)) < schema.VERSION:  # unless another process just has
            schema.create(db)
            if version == 1:
                migration.move_rows(db)
            db.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
            db.exec_driver_sql(f"PRAGMA user_version = {schema.VERSION}")

    def _foreign(self) -> ValueError:
        return ValueError(f"{self} is not an sk_egonn storage file; choose another path.")

    def _diagnosis(self, name: str, cause: object) -> StorageError:
        """SQLite's own words, such as "unable to open database file", seldom name the cause."""
        if name.startswith("SQLITE_BUSY"):
            return StorageError(
                f"{self} has been locked for {LOCK_SECONDS} seconds. Close the program that has "
                "it open, or resume or end a worker that is suspended."
            )
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            # The folder must be writable too, since each change keeps a journal there.
            for kind, place in (("folder", self.path.parent), ("file", self.path)):
                if place.exists() and not os.access(place, os.W_OK):
                    return StorageError(
                        f"{self} cannot be written: the {kind} {place} is read-only. Allow "
                        "writing to it, or keep the run in another folder."
                    )
        return self._broken(cause if self.path.exists() else "it is gone")

    def _broken(self, cause: object) -> StorageError:
        return StorageError(
            f"{self} cannot be used: {cause}. Check that the file is there and whole, and that "
            "its disk has room."
        )
