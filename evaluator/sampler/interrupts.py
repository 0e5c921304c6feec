"""Treats SIGTERM as Ctrl-C, and lets a sweep finish what is in flight first."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interruptible(wind_down: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """On either signal, raise KeyboardInterrupt unless `wind_down` says that it has begun to."""

    def handle(*_: object) -> None:
        if not wind_down():
            raise KeyboardInterrupt

    in_charge = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_charge else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
