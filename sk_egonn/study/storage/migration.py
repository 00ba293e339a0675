"""From format 1, which held one run in the tables `run` and `points` of a SQLite file."""

import json
import math
import time
import uuid

import sqlalchemy as sa

from ..._types import Json
from ..trial import State, Trial
from . import schema
from .base import Change, Revision

RUN = "default"


def definition(db: sa.Connection) -> Json:
    return json.loads(db.exec_driver_sql("SELECT definition FROM run").scalar_one())


def move_rows(db: sa.Connection) -> None:
    """Inside the caller's transaction, so that a kill leaves the file as it was."""
    problem, memory = definition(db), db.exec_driver_sql("SELECT memory FROM run").scalar_one()
    cheap = {
        key.removeprefix("constraint ") for key, entry in problem.items() if entry[0] == "cheap"
    }
    trials = []
    for row in db.exec_driver_sql("SELECT * FROM points ORDER BY position"):
        outcomes = {
            name: float(x) for name, x in json.loads(row.outcomes).items() if name not in cheap
        }
        outputs = {name: x for name, x in outcomes.items() if not math.isnan(x)}
        times = {"asked_at": row.asked_at, "told_at": row.told_at, "ask_seconds": row.ask_seconds}
        point, state = json.loads(row.point), State(row.status)
        trials.append(
            Trial(row.position, point, state, row.origin, outputs, message=row.message, **times)
        )
    documents = {"problem": {"definition": problem}, "memory": json.loads(memory)}
    schema.insert(
        db, RUN, Revision(1, uuid.uuid4().hex), time.time(), Change(trials, (), documents)
    )
    db.exec_driver_sql("DROP TABLE points")
    db.exec_driver_sql("DROP TABLE run")
