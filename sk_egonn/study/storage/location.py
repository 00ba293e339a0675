"""From an optimiser's `storage` parameter to a storage."""

import os
import re

from .base import Storage
from .memory import MemoryStorage
from .passwords import SQLITE_PREFIX, UNUSABLE

Location = str | os.PathLike[str] | None

_IN_MEMORY = re.compile(r"(file:)?:memory:(\?.*)?|file:.*[?&]mode=memory.*")  # as SQLite spells it


def open_storage(location: Location, run: str) -> Storage:
    """`location` has been through `hiding_password`. Only a stored run imports SQLAlchemy."""
    if location is None:
        return MemoryStorage()
    if location == UNUSABLE:
        raise ValueError(
            "storage is neither a file's path nor a URL that can be used; it is not shown, as it "
            "may hold a password. For a server, give a str like postgresql+psycopg://user:password"
            "@host/database, with %40 for any other @, and not a Path or libpq's key=value pairs. "
            f"For a file whose name only looks like those, put {SQLITE_PREFIX} before it."
        )
    if isinstance(location, str) and "://" in location and not location.startswith(SQLITE_PREFIX):
        from .postgres import PostgresStorage

        return PostgresStorage(location, run)
    path = os.fspath(location).removeprefix(SQLITE_PREFIX)
    if _IN_MEMORY.fullmatch(path):
        return MemoryStorage()
    from .sqlite import SQLiteStorage

    return SQLiteStorage(path, run)
