"""A loop's heartbeats. A companion process sends them, since the objective may hold the GIL."""

import io
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from .._companion import Companion, wait_for_end
from .storage.passwords import SecretURL

if TYPE_CHECKING:  # the companion of a short run ends before it has to import any storage
    from .storage.base import Storage


class _WithPassword(pickle.Pickler):
    """A server's URL leaves its password out of pickles, but this one only goes down a pipe."""

    def reducer_override(self, part: object) -> tuple[type, tuple[str], dict[str, str]]:
        if isinstance(part, SecretURL):
            return SecretURL, (str(part),), vars(part)
        return NotImplemented


def start_heartbeat(storage: "Storage", worker: str, seconds: float) -> Companion:
    """It beats so often until it is dismissed or this process ends."""
    _WithPassword(message := io.BytesIO()).dump(storage)
    companion = Companion(__name__, worker, seconds)
    companion.send(message.getvalue())
    return companion


def _beat(driver: int, worker: str, seconds: float) -> None:
    time.sleep(seconds)
    from .storage.base import StorageError

    storage = pickle.load(sys.stdin.buffer)
    while True:
        # The loop meets an error of the storage too, and reports it.
        with suppress(StorageError, psutil.NoSuchProcess):
            if psutil.Process(driver).status() != psutil.STATUS_STOPPED:
                storage.beat(worker)
        time.sleep(seconds)


if __name__ == "__main__":
    arguments = int(sys.argv[1]), sys.argv[2], float(sys.argv[3])
    threading.Thread(target=_beat, args=arguments, daemon=True).start()
    wait_for_end(arguments[0])
    os._exit(0)  # the other thread may be waiting for the storage
