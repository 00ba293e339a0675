"""The tables of format 2, and a change's rows in them."""

import json
from collections.abc import Iterable
from itertools import islice

import sqlalchemy as sa

from ..._types import Json
from ..trial import Curve, State, Trial
from .base import Change, Revision
from .encodings import ServerText

VERSION = 2
METADATA = sa.MetaData()
JSON_FIELDS = ("params", "outputs", "as_read")
TEXT = sa.Text().with_variant(ServerText(), "postgresql")
ROWS_AT_ONCE = 100  # so that a server never waits long for a large change's next statement

Columns = dict[str, sa.types.TypeEngine | type[sa.types.TypeEngine]]


def _table(name: str, keys: Columns, others: Columns) -> sa.Table:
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


_LOGGED: Columns = {"run": TEXT, "revision": sa.Integer}
FORMAT = _table("format", {"version": sa.Integer}, {})
REVISIONS = _table("revisions", _LOGGED, {"stamp": TEXT, "made_at": sa.Double})
DOCUMENTS = _table("documents", _LOGGED | {"name": TEXT}, {"content": TEXT})
TRIALS = _table(
    "trials",
    _LOGGED | {"number": sa.Integer},
    {name: sa.Double if name.endswith(("_at", "_seconds")) else TEXT for name in Trial._fields[1:]},
)
REPORTS = _table(
    "reports", _LOGGED | {"number": sa.Integer, "step": sa.BigInteger}, {"value": sa.Double}
)
WORKERS = _table("workers", {"run": TEXT, "worker": TEXT}, {"beats": sa.Integer})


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
    rows: dict[sa.Table, Iterable[Json]] = {
        REVISIONS: [{"stamp": revision.stamp, "made_at": made_at}],
        TRIALS: map(_trial_row, change.trials),
        REPORTS: [report._asdict() for report in change.reports],
        DOCUMENTS: [{"name": n, "content": json.dumps(c)} for n, c in change.documents.items()],
    }
    for table, entries in rows.items():
        keyed = (key | entry for entry in entries)
        while batch := list(islice(keyed, ROWS_AT_ONCE)):
            db.execute(table.insert(), batch)
    if replaced := change.documents.keys() - {"problem"}:  # only the problem's past is kept
        earlier = DOCUMENTS.c.run == run, DOCUMENTS.c.revision < revision.number
        db.execute(DOCUMENTS.delete().where(*earlier, DOCUMENTS.c.name.in_(replaced)))


def _trial_row(trial: Trial) -> Json:
    row = trial._asdict()
    row["state"] = str(trial.state)
    for name in JSON_FIELDS:
        row[name] = None if row[name] is None else json.dumps(row[name], default=_listed)
    return row


def _listed(curve: Curve) -> list[float]:
    return list(curve.values.tolist())


def _with_curves(entries: Json) -> Json:
    return {name: Curve.of(x) if isinstance(x, list) else x for name, x in entries.items()}


_read_outputs = json.JSONDecoder(object_hook=_with_curves).decode


def to_trial(
    number: int, params: str, state: str, origin: str, outputs: str, *rest: object
) -> Trial:
    *plain, as_read = rest
    parts = number, json.loads(params), State(state), origin, _read_outputs(outputs), *plain
    return Trial._make((*parts, as_read and _read_outputs(str(as_read))))
