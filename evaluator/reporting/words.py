"""How figures and plain tables are written. An unknown figure is never written as a number."""

import io
import textwrap
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

WIDTH = 100
UNKNOWN = "n/a"

_ROUNDING_NOISE = 1e-12


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:z.2f}"


def signed(difference: float, digits: int = 2) -> str:
    """A difference that would round to zero gets one significant digit instead.

    >>> signed(-0.15), signed(-0.0042), signed(3e-7), signed(0.1 + 0.2 - 0.3), signed(0.04, 1)
    ('-0.15', '-0.004', '+3e-07', '0.00', '+0.04')
    """
    if abs(difference) < _ROUNDING_NOISE:
        return f"{0:.{digits}f}"
    return f"{difference:+,.{digits}f}" if round(difference, digits) else f"{difference:+.1g}"


def interval(
    low: float | None, high: float | None, written: Callable[[float | None], str] = number
) -> str:
    return "" if low is None else f"{written(low)} to {written(high)}"


def short_number(value: float) -> str:
    """Up to two decimals, for a figure in a sentence.

    >>> short_number(0.9), short_number(2 / 3), short_number(1)
    ('0.9', '0.67', '1.0')
    """
    return str(round(float(value), 2))


def percent(share: float | None) -> str:
    """A share that is neither none nor all is never rounded to either.

    >>> percent(0.996), percent(0.001), percent(0.5), percent(1)
    ('>99%', '<1%', '50%', '100%')
    """
    if share is None:
        return UNKNOWN
    if 0.99 < share < 1:
        return ">99%"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def hits(share: float, total: int) -> str:
    """A share as a count, such as "3 of 4"."""
    return f"{round(share * total):,} of {total:,}"


def dollars(cost: float | None) -> str:
    """
    >>> dollars(12.5), dollars(0.00031), dollars(0), dollars(None)
    ('$12.50', '$0.00031', '$0', 'unknown')
    >>> dollars(0.000004)
    '<$0.00001'
    """
    if cost is None:
        return "unknown"
    if 0 < cost < 0.00001:
        return "<$0.00001"
    return f"${cost:,.2f}" if cost >= 0.1 else "$" + f"{cost:.5f}".rstrip("0").rstrip(".")


def p_value(chance: float | None) -> str:
    """
    >>> p_value(0.0312), p_value(0.0007), p_value(None)
    ('0.031', '<0.001', 'n/a')
    """
    if chance is None:
        return UNKNOWN
    return "<0.001" if chance < 0.001 else f"{chance:.3f}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "answer"), counted(2000, "answer"), counted(2, "crash")
    ('1 answer', '2,000 answers', '2 crashes')
    """
    ending = "" if count == 1 else "es" if noun.endswith("sh") else "s"
    return f"{count:,} {noun}{ending}"


def tally(counts: Mapping[str, int]) -> str:
    """The commonest comes first."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {name}" for name, count in ranked)


def wrapped(text: str, indent: int = 0, hang: int = 2) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_on_hyphens=False,
    )


def plain_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: Container[int] = (0,)
) -> str:
    """Draw a table without colour, so that a terminal and a log show the same.

    The columns in `left` hold words, and may wrap. The others hold figures.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, heading in enumerate(headings):
        if column in left:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    buffer = io.StringIO()
    Console(file=buffer, width=WIDTH, color_system=None, markup=False, emoji=False).print(table)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
