"""What the dashboard was started with. Nothing that a browser sends can add to it."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.gate.policy import Policy
from evaluator.setups.setup import Setup


@dataclass(frozen=True)
class LaunchOptions:
    database: Path
    setups: tuple[Setup, ...] = ()
    policy: Policy | None = None
    repo: Path = Path()
    """Where a label's fix commit is read from."""
