"""Stop requests. A handler only sets a flag; the ranks see it between blocks and checkpoint together."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hpcvp.errors import Interrupted

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
# Not a threading.Event: setting one takes a lock, on which a second signal's handler would wait for ever.
_received: set[int] = set()


def stop_requested() -> bool:
    return bool(_received)


def stop_if_asked() -> None:
    """For moments when there is nothing new to save."""
    if stop_requested():
        raise Interrupted("Stopped by a signal, with all work saved. The same command goes on from here.")


def _request_stop(number: int, _: object) -> None:
    # A second signal is no more urgent than the first: SLURM sends several, and the checkpoint must finish.
    _received.add(number)


def listen() -> None:
    """Handle the stop signals from now on."""
    for number in STOP_SIGNALS:
        signal.signal(number, _request_stop)


@contextmanager
def listening() -> Iterator[None]:
    """Handle the stop signals for a while, unless that is done already or this is not the main thread."""
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    if before[signal.SIGTERM] is _request_stop or threading.current_thread() is not threading.main_thread():
        yield
        return
    listen()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)  # None: set outside Python
        _received.clear()
