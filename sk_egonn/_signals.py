"""Ctrl-C and SIGTERM, made to end the work at hand in an orderly way."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class Interrupted(BaseException):
    """Ctrl-C. skorch and scikit-learn's MLP swallow KeyboardInterrupt, and return half trained."""


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Interrupted


def _terminate(number: int, frame: FrameType | None) -> None:
    """Schedulers repeat the signal, which must not cut short the winding down from the first."""
    error = sys.exception()
    while error is not None and not isinstance(error, SystemExit):
        error = error.__context__
    if error is None:
        raise SystemExit(128 + number)  # the shell's code for a death by this signal


_HANDLERS: dict[int, tuple[Any, Any]] = {
    signal.SIGINT: (signal.default_int_handler, _interrupt),
    signal.SIGTERM: (signal.SIG_DFL, _terminate),
}


@contextmanager
def stoppable() -> Iterator[None]:
    """Ctrl-C always leaves the block, as KeyboardInterrupt, and SIGTERM as SystemExit.

    A handler that the caller has set is left alone, and the defaults are put back.
    """
    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        n for n, (default, _) in _HANDLERS.items() if is_main and signal.getsignal(n) == default
    ]
    try:
        for number in taken:
            signal.signal(number, _HANDLERS[number][1])
        yield
    except Interrupted:
        if is_main and signal.SIGINT not in taken and signal.getsignal(signal.SIGINT) is _interrupt:
            raise  # an outer block has yet to be reached
        raise KeyboardInterrupt from None
    finally:
        for number in taken:
            if signal.getsignal(number) is _HANDLERS[number][1]:
                signal.signal(number, _HANDLERS[number][0])
