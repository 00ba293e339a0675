"""Keeping a password out of everything that is shown or saved.

The password is taken out of a location as soon as an optimiser is given one. So no repr, error,
log or pickle has to hide it later.
"""

import os
import re
from typing import Self
from urllib.parse import unquote

SQLITE_PREFIX = "sqlite:///"
# It stands for a connection string that we cannot parse, of which any part may be the password.
UNUSABLE = "***://***"

_SECRET_KEY = re.compile(r"(?i)password|passwd|pwd|secret")
_PASSWORD_SETTING = re.compile(r"""(?i)(password|passwd|pwd)['"]?\s*(=|:\s)""")
_CONNECTION_STRING = re.compile(
    r"""
      ://                                               # a URL
    | (^|[/\\:]) [a-z][\w+]+ : [/\\]                    # what Path makes of a URL
    | ^\s* [\w.-]{2,} : .* @                            # user:password@host, without a scheme
    | \b dbname \s*=                                    # libpq's keywords
    | \b (host|hostaddr|port|user|service) \s*=\s* \S+ \s+ \w+ \s*=
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


class SecretURL(str):
    """A server's URL, whose text lacks the password. Copies keep it, and pickles do not."""

    with_password: str

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def hiding_password(location: object) -> object:
    """A file's path as it is, a server's URL without its password, or `UNUSABLE`."""
    if isinstance(location, SecretURL):
        return location
    if isinstance(location, str) and re.match(r"postgresql(\+\w+)?://", location):
        return _without_password(location)
    if isinstance(location, str):
        text = location.removeprefix(SQLITE_PREFIX)
        if text != location and not _PASSWORD_SETTING.search(text):
            return location
    else:
        text = os.fsdecode(location) if isinstance(location, bytes | os.PathLike) else str(location)
    is_suspect = _CONNECTION_STRING.search(text) or _PASSWORD_SETTING.search(text)
    return UNUSABLE if is_suspect else location


def _without_password(text: str) -> str:
    import sqlalchemy as sa

    # A stray @ makes the parser take a part of the password for the host.
    if re.search(r"(?is)(@|password=).*@", text):
        return UNUSABLE
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        return UNUSABLE
    bare = url._replace(password=None).difference_update_query(
        [key for key in url.query if _SECRET_KEY.search(key)]
    )
    shown = bare.render_as_string()
    if _PASSWORD_SETTING.search(unquote(shown)):  # it was misplaced, as in the database's name
        return UNUSABLE
    if bare == url:
        return text
    secret = SecretURL(shown)
    secret.with_password = text
    return secret
