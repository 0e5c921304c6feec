import logging
import sys

from evaluator.reporting import progress
from evaluator.sampler.options import Progress


def test_without_a_terminal_it_is_an_occasional_line_with_the_time_left(monkeypatch, caplog):
    monkeypatch.setattr(progress, "logger", logging.getLogger("progress-test"))
    caplog.set_level(logging.INFO)
    with progress.ProgressDisplay() as display:
        display(Progress("Asking", 399, 1000, 0))
        for second in range(61):
            monkeypatch.setattr(progress.time, "monotonic", lambda second=second: second)
            display(Progress("Asking", 400 + second, 1000, second / 100))
    assert caplog.messages == [
        "Asking: 400 of 1,000",
        "Asking: 430 of 1,000, $0.30, about 10 min left",
        "Asking: 460 of 1,000, $0.60, about 9 min left",
    ]


def test_on_a_terminal_it_is_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress.ProgressDisplay() as display:
        display(Progress("Asking", 0, 10, 0))
        display(Progress("Asking", 1, 10, 0))
        display(Progress("Asking", 5, 10, 0))
    assert "Asking: 5 of 10, about" in capsys.readouterr().err
