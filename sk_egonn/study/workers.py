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
import threading
import time
import uuid
from multiprocessing.util import Finalize
from pathlib import Path
from types import TracebackType
from typing import IO, Self

import portalocker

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


class Worker:
    """One evaluation loop's presence in a run, as a context manager."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.name = storage, f"run {_this_process(storage)} {uuid.uuid4().hex}"
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="sk_egonn heartbeat", daemon=True)
        # Each worker's last count, and when we first saw it. So no clocks need agree.
        self._heard: dict[str, tuple[int, float]] = {}
        self._answered: set[str] = set()

    def __enter__(self) -> Self:
        self.storage.beat(self.name)
        if self.storage.is_shared:
            self._thread.start()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._leaving.set()
        if not isinstance(error, StorageError):
            self.storage.sign_off(self.name)

    def _beat(self) -> None:
        while not self._leaving.wait(BEAT_SECONDS):
            began = time.monotonic()
            try:
                self.storage.beat(self.name)
            except StorageError:  # the loop meets it too, and reports it
                began = -float("inf")
            if time.monotonic() - began > BEAT_SECONDS:  # then others could not be heard either
                self._heard = {}

    def survey(self, study: Study) -> tuple[list[int], bool]:
        """The pending trials that are abandoned, and whether any other's worker is in doubt."""
        others = [
            study.trials[n] for n in sorted(study.pending) if study.trials[n].worker != self.name
        ]
        beats = study.storage.beats() if others else {}
        alive = {worker: self._is_alive(worker, beats) for worker in {t.worker for t in others}}
        abandoned = [
            t.number for t in others if alive[t.worker] is False and study.table.inside[t.number]
        ]
        return abandoned, None in alive.values()

    def _is_alive(self, worker: str | None, beats: dict[str, int]) -> bool | None:
        if worker is None:
            return False
        role, process, *_ = worker.split()
        if role == "run" and worker not in beats:
            return False
        running = _is_running(process)
        if role == "ask" or running is not None:
            return running is not False
        count, since = self._heard.setdefault(worker, (beats[worker], time.monotonic()))
        if count != beats[worker]:
            self._heard[worker] = beats[worker], time.monotonic()
            self._answered.add(worker)
            return True
        silence = time.monotonic() - since
        if silence > SILENT_SECONDS:
            return False
        return True if worker in self._answered and silence < 2 * BEAT_SECONDS else None
