"""The tables of format 2, and a change's rows in them."""

import json

import sqlalchemy as sa

from ..._types import Json
from ..trial import State, Trial
from .base import Change, Revision

VERSION = 2
METADATA = sa.MetaData()
JSON_FIELDS = ("params", "outputs", "as_read")


def _table(name: str, keys: dict[str, type], others: dict[str, type]) -> sa.Table:
    """A server's database may hold other programs' tables, so ours have a prefix."""
    return sa.Table(
        f"egonn_{name}",
        METADATA,
        *(
            sa.Column(key, kind, primary_key=True, autoincrement=False)
            for key, kind in keys.items()
        ),
        *(sa.Column(column, kind) for column, kind in others.items()),
        sqlite_with_rowid=False,
    )


_LOGGED = {"run": sa.Text, "revision": sa.Integer}
FORMAT = _table("format", {"version": sa.Integer}, {})
REVISIONS = _table("revisions", _LOGGED, {"stamp": sa.Text, "made_at": sa.Double})
DOCUMENTS = _table("documents", _LOGGED | {"name": sa.Text}, {"content": sa.Text})
TRIALS = _table(
    "trials",
    _LOGGED | {"number": sa.Integer},
    {
        name: sa.Double if name.endswith(("_at", "_seconds")) else sa.Text
        for name in Trial._fields[1:]
    },
)
REPORTS = _table(
    "reports", _LOGGED | {"number": sa.Integer, "step": sa.Integer}, {"value": sa.Double}
)
WORKERS = _table("workers", {"run": sa.Text, "worker": sa.Text}, {"beats": sa.Integer})


def create(db: sa.Connection) -> None:
    METADATA.create_all(db, checkfirst=False)
    db.execute(FORMAT.insert(), {"version": VERSION})


def check_version(version: int, place: object) -> None:
    if version > VERSION:
        raise ValueError(
            f"{place} has the newer format {version}, and this sk_egonn reads up to {VERSION}; "
            "upgrade sk_egonn."
        )


def insert(db: sa.Connection, run: str, revision: Revision, made_at: float, change: Change) -> None:
    """The first row raises IntegrityError if another writer has taken the revision."""
    key = {"run": run, "revision": revision.number}
    rows = {
        REVISIONS: [{"stamp": revision.stamp, "made_at": made_at}],
        TRIALS: [_trial_row(trial) for trial in change.trials],
        REPORTS: [report._asdict() for report in change.reports],
        DOCUMENTS: [{"name": n, "content": json.dumps(c)} for n, c in change.documents.items()],
    }
    for table, entries in rows.items():
        if entries:
            db.execute(table.insert(), [key | entry for entry in entries])
    if replaced := change.documents.keys() - {"problem"}:  # only the problem's past is kept
        earlier = DOCUMENTS.c.run == run, DOCUMENTS.c.revision < revision.number
        db.execute(DOCUMENTS.delete().where(*earlier, DOCUMENTS.c.name.in_(replaced)))


def _trial_row(trial: Trial) -> Json:
    row = trial._asdict()
    row["state"] = str(trial.state)
    for name in JSON_FIELDS:
        row[name] = None if row[name] is None else json.dumps(row[name])
    return row


def to_trial(
    number: int, params: str, state: str, origin: str, outputs: str, *rest: object
) -> Trial:
    *plain, as_read = rest
    parts = number, json.loads(params), State(state), origin, json.loads(outputs), *plain
    return Trial._make((*parts, as_read and json.loads(str(as_read))))
