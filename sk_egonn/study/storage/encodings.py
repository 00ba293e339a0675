"""Any text in a PostgreSQL database, whose encoding may lack some of its characters.

Such a text is stored as `ESCAPED` and its JSON, which is ASCII. All others are stored as they are.
"""

import codecs
import json

import sqlalchemy as sa

ESCAPED = "\x1a"  # ASCII's substitute character


def codec_of(server_encoding: str) -> str:
    """Python's name for it. A SQL_ASCII database keeps whatever bytes it is sent."""
    if server_encoding == "SQL_ASCII":
        return "utf-8"
    try:
        return codecs.lookup(server_encoding.replace("WIN", "cp").replace("KOI8", "koi8_")).name
    except LookupError:
        return "ascii"


class ServerText(sa.TypeDecorator[str]):
    """It reads the database's codec from the dialect's attribute `server_codec`."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is None or _fits(value, dialect.server_codec):  # type: ignore[attr-defined]
            return value
        return ESCAPED + json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is not None and value.startswith(f'{ESCAPED}"'):
            return str(json.loads(value.removeprefix(ESCAPED)))
        return value


def _fits(text: str, codec: str) -> bool:
    is_kept = text.encode(codec, "replace").decode(codec) == text
    return is_kept and "\0" not in text and not text.startswith(ESCAPED)
