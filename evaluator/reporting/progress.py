"""Shows a sweep's progress on standard error: a bar on a terminal, else an occasional line."""

import logging
import math
import sys
import time

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from evaluator.sampler.options import Progress

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30.0


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(7500)
    ('42 s', '10 min', '2 h 5 min')
    """
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


class ProgressDisplay:
    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._stage_start: Progress | None = None
        self._first_result: Progress | None = None
        self._started = 0.0
        self._logged_at = -math.inf

    def __enter__(self) -> "ProgressDisplay":
        if sys.stderr.isatty():
            self._bar = Bar(
                BarColumn(),
                TimeElapsedColumn(),
                TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=2,
            )
            self._bar.start()
            self._bar.add_task("Starting", total=None)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._stage_start is None or self._stage_start.stage != progress.stage:
            self._stage_start, self._first_result, self._logged_at = progress, None, -math.inf
        # The pace is timed from the first result, since loading a model is no part of it.
        if self._first_result is None and progress.done > self._stage_start.done:
            self._first_result, self._started = progress, now
        if self._bar:
            [task], words = self._bar.task_ids, self._words(progress, now)
            self._bar.update(task, completed=progress.done, total=progress.total, description=words)
        elif self._first_result and now - self._logged_at >= SECONDS_BETWEEN_LINES:
            self._logged_at = now
            logger.info(self._words(progress, now))

    def _words(self, progress: Progress, now: float) -> str:
        words = f"{progress.stage}: {progress.done:,} of {progress.total:,}"
        if progress.cost > 0:
            words += f", ${progress.cost:.2f}"
        if round(progress.reserved, 2):
            words += f", ${progress.reserved:.2f} reserved"
        if self._first_result and (gained := progress.done - self._first_result.done):
            left = (now - self._started) / gained * (progress.total - progress.done)
            words += f", about {duration(left)} left"
        return words
