"""Who holds a pending trial, and whether they are still there.

A trial's `worker` is ``ask PROCESS`` if a user's code took it, or ``run PROCESS ID`` if our loop
did. A loop sends heartbeats. Its trials are abandoned once it has signed off or gone silent. A
user's trials stay theirs when their script ends: they may tell next week.

A process also locks an empty file for its lifetime, and removes it when it ends normally. On its
own machine that tells at once, and for sure, whether it was killed.
"""

import functools
import os
import tempfile
import uuid
from multiprocessing.util import Finalize
from pathlib import Path
from types import TracebackType
from typing import IO, NamedTuple, Self

import portalocker

from .._companion import Companion
from .heartbeat import start_heartbeat
from .storage.base import Storage, StorageError
from .study import Study

BEAT_SECONDS = 5.0
SILENT_SECONDS = 60.0  # twelve beats, so that a busy machine or network is not taken for dead


def _lock_path(process: str) -> Path:
    return Path(tempfile.gettempdir()) / f"sk_egonn-{uuid.UUID(process).hex}.lock"


@functools.cache
def _own_lock() -> tuple[str, IO[str]]:
    path = _lock_path(process := uuid.uuid4().hex)
    portalocker.lock(file := path.open("w"), portalocker.LockFlags.EXCLUSIVE)
    Finalize(None, _unlock, (file, path), exitpriority=0)  # unlike atexit, in child processes too
    return process, file


def _unlock(file: IO[str], path: Path) -> None:
    file.close()
    path.unlink(missing_ok=True)


def _leave_parents_lock() -> None:
    if _own_lock.cache_info().currsize:
        _own_lock()[1].close()
        _own_lock.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_parents_lock)


def _is_running(process: str) -> bool | None:
    """None if it is on another machine, or has ended normally."""
    try:
        with _lock_path(process).open() as file:
            portalocker.lock(
                file, portalocker.LockFlags.SHARED | portalocker.LockFlags.NON_BLOCKING
            )
    except portalocker.LockException:
        return True
    except (OSError, ValueError):
        return None
    return False


def _this_process(storage: Storage) -> str:
    return _own_lock()[0] if storage.is_shared else "here"


def asker(storage: Storage) -> str:
    return f"ask {_this_process(storage)}"


class Survey(NamedTuple):
    abandoned: list[int]  # the pending trials that may be taken over
    is_undecided: bool  # whether a worker elsewhere has yet to answer or to fall silent


class _Heard(NamedTuple):
    """Another worker's last count of beats, and our own count when we first saw it."""

    theirs: int
    ours: int
    has_answered: bool  # whether we have seen its count rise


class Worker:
    """One evaluation loop's presence in a run, as a context manager."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.name = storage, f"run {_this_process(storage)} {uuid.uuid4().hex}"
        self._heartbeat: Companion | None = None
        self._heard: dict[str, _Heard] = {}

    def __enter__(self) -> Self:
        self.storage.beat(self.name)
        self._keep_beating()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._heartbeat is not None:
            self._heartbeat.dismiss()
        if not isinstance(error, StorageError):
            self.storage.sign_off(self.name)

    def _keep_beating(self) -> None:
        if self._heartbeat is not None and not self._heartbeat.is_running:  # it was killed
            self._heartbeat.dismiss()
            self._heartbeat = None
        if self._heartbeat is None and self.storage.is_shared:
            self._heartbeat = start_heartbeat(self.storage, self.name, BEAT_SECONDS)

    def survey(self, study: Study) -> Survey:
        """What has become of the pending trials that others hold."""
        self._keep_beating()
        others = [
            study.trials[n] for n in sorted(study.pending) if study.trials[n].worker != self.name
        ]
        if not others:
            return Survey([], False)
        beats, seen = study.storage.beats(), study.observations()
        alive = {worker: self._is_alive(worker, beats) for worker in {t.worker for t in others}}
        allowed = set(seen.numbers[seen.pending & seen.allowed].tolist())
        abandoned = [t.number for t in others if alive[t.worker] is False and t.number in allowed]
        return Survey(abandoned, None in alive.values())

    def _is_alive(self, worker: str | None, beats: dict[str, int]) -> bool | None:
        """Silence is measured in our own beats.

        So no clocks need agree, and no time counts in which the storage could hear nobody.
        """
        if worker is None:
            return False
        role, process, *_ = worker.split()
        if role == "run" and worker not in beats:
            return False
        running = _is_running(process)
        if role == "ask" or running is not None:
            return running is not False
        theirs, ours = beats[worker], beats.get(self.name, 0)
        heard = self._heard.setdefault(worker, _Heard(theirs, ours, False))
        if heard.theirs != theirs:
            self._heard[worker] = heard = _Heard(theirs, ours, True)
        missed = ours - heard.ours
        if missed * BEAT_SECONDS >= SILENT_SECONDS:
            return False
        return True if heard.has_answered and missed <= 2 else None
