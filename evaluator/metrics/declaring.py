"""The `@metric` and `@value` decorators, with which `CellSummary` declares what it computes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

Direction = Literal["lower", "higher"] | None
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Metric:
    key: str
    title: str
    explanation: str
    better: Direction
    ceiling: float | None = 1.0
    """No metric is negative. Entropy's ceiling depends on the categories and the repeats."""
    yes_or_no: bool = False

    @property
    def name(self) -> str:
        """The title as it is written inside a sentence."""
        return self.title[0].lower() + self.title[1:]


@dataclass
class Value(Generic[_T]):
    """An attribute computed on first use. Without a method, pass its value to the constructor."""

    method: Callable[[Any], _T] | None = None
    gated: bool = False
    """Also stored for a cell's first K answers, so that calibration can replay the gate."""
    reported: bool = True
    """Included in the report's JSON."""
    metric: Metric | None = None

    def __set_name__(self, _owner: type, key: str) -> None:
        self.key = key

    def __get__(self, cell: object, _owner: type) -> _T:
        if cell is None or self.method is None:
            raise AttributeError(f"this summary was not given its {self.key}")
        vars(cell)[self.key] = result = self.method(cell)
        return result


def value(
    *, gated: bool = False, reported: bool = True
) -> Callable[[Callable[[Any], _T]], Value[_T]]:
    """Declares a value that is stored for each cell, but not averaged over a setup."""
    return lambda method: Value(method, gated, reported)


def metric(
    title: str,
    explanation: str,
    better: Direction,
    *,
    ceiling: float | None = 1.0,
    yes_or_no: bool = False,
    gated: bool = False,
) -> Callable[[Callable[[Any], _T]], Value[_T]]:
    """Declares a metric, whose key is the method's name. The method returns None for unknown."""
    return lambda method: Value(
        method,
        gated,
        metric=Metric(method.__name__, title, explanation, better, ceiling, yes_or_no),
    )


def declared_values(owner: type) -> dict[str, Value[Any]]:
    """The class's public values, in the order of their declaration."""
    public = {key: member for key, member in vars(owner).items() if not key.startswith("_")}
    return {key: member for key, member in public.items() if isinstance(member, Value)}
