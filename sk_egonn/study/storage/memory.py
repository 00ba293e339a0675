"""A run that lives as long as its optimiser."""

from ..._types import Json
from .base import Change, Logged, Revision


class MemoryStorage:
    is_shared = False

    def __init__(self) -> None:
        self.changes: list[Change] = []
        self._beats: dict[str, int] = {}

    def __str__(self) -> str:
        return "The optimiser"

    def __getstate__(self) -> dict[str, object]:
        """No loop is running on a copy."""
        return vars(self) | {"_beats": {}}

    def definitions(self) -> list[Json]:
        return [
            c.documents["problem"]["definition"] for c in self.changes if "problem" in c.documents
        ]

    def read(self, after: Revision) -> tuple[Revision, Change]:
        changes = self.changes[after.number :]
        trials = {trial.number: trial for change in changes for trial in change.trials}
        return Revision(len(self.changes), ""), Change(
            [trials[number] for number in sorted(trials)],
            [report for change in changes for report in change.reports],
            {name: content for change in changes for name, content in change.documents.items()},
        )

    def log(self, after: int, last: int) -> list[Logged]:
        changes = enumerate(self.changes[after:last], after + 1)
        return [Logged(revision, trial) for revision, change in changes for trial in change.trials]

    def append(self, after: Revision, change: Change) -> Revision | None:
        if after.number != len(self.changes):
            return None
        self.changes.append(change)
        return Revision(len(self.changes), "")

    def beat(self, worker: str) -> None:
        self._beats[worker] = self._beats.get(worker, 0) + 1

    def beats(self) -> dict[str, int]:
        return dict(self._beats)

    def sign_off(self, worker: str) -> None:
        self._beats.pop(worker, None)
