"""Treats SIGTERM and SIGHUP as Ctrl-C, and lets a sweep finish what is in flight first."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WAKING_S = 0.2


def ending_signals() -> list[signal.Signals]:
    """Under `nohup`, a hang-up stays ignored."""
    ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if ignored else [signal.SIGHUP])]


@contextmanager
def interruptible(wind_down: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """On an ending signal, raise KeyboardInterrupt unless `wind_down` returns True."""

    def handle(*_: object) -> None:
        if not wind_down():
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = ending_signals() if in_main_thread else []
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def keep_waking() -> None:
    """An idle event loop would sleep through a signal that another thread took."""
    asyncio.get_running_loop().call_later(_WAKING_S, keep_waking)
