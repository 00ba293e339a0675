"""From an optimiser's `storage` parameter to a storage."""

import os
import re

from .base import Storage
from .memory import MemoryStorage

Location = str | os.PathLike[str] | None


class SecretURL(str):
    """A URL whose ``repr`` hides the password, wherever it is shown."""

    def masked(self) -> str:
        hidden = re.sub(r"(?i)(password=)[^&]*", r"\1***", self)
        return re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", hidden)

    def __repr__(self) -> str:
        return repr(self.masked())


def hiding_password(location: object) -> object:
    is_url = type(location) is str and "://" in location
    return SecretURL(location) if is_url else location


def open_storage(location: Location, run: str) -> Storage:
    """SQLAlchemy is imported only for a run that is stored."""
    if location is None:
        return MemoryStorage()
    if isinstance(location, SecretURL) and not location.startswith("sqlite:///"):
        if not location.startswith("postgresql") or location.count("@") > 1:
            raise ValueError(
                f"storage is {location!r}; give a file's path, or a URL like "
                "postgresql+psycopg://user:password@host/database, with %40 for any other @."
            )
        from .postgres import PostgresStorage

        return PostgresStorage(location, run)
    from .sqlite import SQLiteStorage

    return SQLiteStorage(os.fspath(location).removeprefix("sqlite:///"), run)
