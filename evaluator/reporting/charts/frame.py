"""What every figure shares: its frame, its colours, and names that Plotly must not read as tags.

Setups use Paul Tol's "vibrant" scheme, its blue lightened for dark pages. Categories use Okabe and
Ito's, then Tol's "light".
"""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle, zip_longest
from typing import Any

from plotly.graph_objects import Figure

from evaluator.reporting.markup import printable
from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.setup import Setup

_PIECE = re.compile(r"[^\s/:_-]*[\s/:_-]?")

GREY = "#8A919C"
GOOD = "#3D8FD1"
BAD = "#E0702B"

_SETUP_COLOURS = ("#1A85CF", "#EE7733", "#009988", "#EE3377", "#33BBEE", "#CC3311")
_SETUP_SHAPES = (
    ("circle", "●", "solid"),
    ("diamond", "◆", "dash"),
    ("square", "■", "dot"),
    ("triangle-up", "▲", "dashdot"),
)
_OKABE_ITO = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#0072B2")
LIGHT_COLOURS = ("#77AADD", "#EE8866", "#EEDD88", "#FFAABB", "#99DDFF", "#44BB99", "#B9A3E3")
_OTHER = "#BBBBBB"

PATTERN_COLOURS = {
    "stable": "#4F9FDB",
    "surface": "#44BB99",
    "region_only": "#E6B84A",
    "scattered": "#E57C4E",
    "insufficient": "#AAAFB8",
}
RUN_COLOURS = {"discriminates": "#4F9FDB", "same": "#E6B84A", "error": "#E57C4E"}


def escaped(text: str) -> str:
    """Escapes text, so that Plotly does not read it as tags.

    >>> escaped("<b>a & b</b>")
    '&lt;b&gt;a &amp; b&lt;/b&gt;'
    """
    return html.escape(printable(text), quote=False)


def shortened(text: str, width: int) -> str:
    """Names often differ only at their end, so the middle is cut.

    >>> shortened("openai/gpt-4o skeleton T=0.2", 16)
    'openai/…on T=0.2'
    """
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def distinct_labels(names: Sequence[str], width: int) -> list[str]:
    """Names that would be shortened alike keep the parts where they differ.

    >>> distinct_labels([f"tests/unit/billing/{part}/test_totals.py" for part in ("eu", "us")], 24)
    ['tests/…ing/eu/test_…als.py', 'tests/…ing/us/test_…als.py']
    """
    labels = []
    for name in names:
        short = shortened(name, width)
        twins = [other for other in names if other != name and shortened(other, width) == short]
        kept = {*range(6), *range(len(name) - 6, len(name))}
        for other in twins:
            fork = next(at for at, (a, b) in enumerate(zip_longest(name, other)) if a != b)
            kept.update(range(fork - 4, fork + 8))
        letters = "".join(letter if at in kept else "…" for at, letter in enumerate(name))
        labels.append(re.sub("…+", "…", letters) if twins else short)
    return labels


def label(text: str, width: int, lines: int = 1) -> str:
    """Escaped, and broken after a separator into at most `lines` lines of `width`.

    >>> label("local/SmolLM2-360M", 14, lines=2)
    'local/SmolLM2-<br>360M'
    """
    rows = [""]
    for piece in _PIECE.findall(" ".join(text.split())):
        if rows[-1] and len(rows[-1]) + len(piece.rstrip()) > width and len(rows) < lines:
            rows.append("")
        rows[-1] += piece
    return "<br>".join(escaped(shortened(row.strip(), width)) for row in rows)


def setup_labels(names: Sequence[str], width: int, lines: int) -> list[str]:
    """Names too long to fit lose the parts that they all share, and are numbered if that fails.

    >>> setup_labels(["local/SmolLM2-360M-Instruct", "local/SmolLM2-135M-Instruct"], 8, 1)
    ['…360M…', '…135M…']
    """
    if len(names) > 1 and max(map(len, names)) > width * lines * 0.85:
        shared = set.intersection(*(set(_PIECE.findall(name)) for name in names)) - {""}
        kept = ("".join("…" if p in shared else p for p in _PIECE.findall(name)) for name in names)
        names = [re.sub(r"[/:_-]?…+", "…", name) for name in kept]
    labels = [label(name, width, lines) for name in names]
    if len(set(labels)) < len(labels):
        return [f"{number}. {text}" for number, text in enumerate(labels, start=1)]
    return labels


def hover(*rows: str) -> str:
    return "<br>".join(label(row, 70, lines=4) for row in rows if row)


@dataclass(frozen=True, slots=True)
class SetupStyle:
    """Only six colours are easy to tell apart, so later setups differ in shape as well."""

    colour: str
    symbol: str
    glyph: str
    dash: str


@dataclass(frozen=True)
class Palette:
    setups: dict[str, SetupStyle]
    categories: dict[str, str]

    @classmethod
    def of(cls, setups: Sequence[Setup]) -> "Palette":
        """For all the setups of one sweep, so that showing fewer changes no colour."""
        styles = (
            SetupStyle(colour, *shape) for shape in _SETUP_SHAPES for colour in _SETUP_COLOURS
        )
        names = [name for setup in setups for name in setup.categories]
        if set(names) & (DEFAULT_CATEGORIES.keys() - {"other"}):
            names = [*DEFAULT_CATEGORIES, *names]
        return cls(
            dict(zip((setup.name for setup in setups), cycle(styles))),
            _distinct_colours(name for name in names if name != "other") | {"other": _OTHER},
        )


def _distinct_colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle((*_OKABE_ITO, *LIGHT_COLOURS))))


def faded(colour: str, opacity: float) -> str:
    """A tint that suits any background.

    >>> faded("#0077BB", 0.5)
    'rgba(0,119,187,0.5)'
    """
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


GRID = faded(GREY, 0.2)
ROW_HEIGHT = 28
CLEAR = "rgba(0,0,0,0)"
CONFIG = {"displayModeBar": False, "responsive": True, "typesetMath": False}

Trace = dict[str, Any]

_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "ticks": "",
    "fixedrange": True,
    "automargin": True,
    "tickfont": {"size": 12},
    "title": {"font": {"size": 12}, "standoff": 16},
}


def figure(traces: Sequence[Trace], height: int, **layout: Any) -> Figure:
    """Traces are scatters unless they say otherwise, and show their `hovertext` alone."""
    drawn = Figure(
        [{"hoverinfo": "text" if "hovertext" in trace else "skip"} | trace for trace in traces],
        {
            "template": {},
            "height": height,
            "minreducedheight": 16,  # At Plotly's 64, one setup's row would push the ticks out.
            "margin": {"l": 4, "r": 12, "t": 8, "b": 4},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
            "dragmode": False,  # Or a chart would swallow a swipe that should scroll the page.
            "hovermode": "closest",
            "hoverlabel": {"align": "left", "bgcolor": "#232833", "font": {"color": "#F4F5F7"}},
            "xaxis": _AXIS,
            "yaxis": _AXIS,
        },
    )
    return drawn.update_layout(**layout)


def wide_figure(
    traces: Sequence[Trace],
    rows: Sequence[str],
    least_width: int,
    margins: tuple[int, int],
    **layout: Any,
) -> Figure:
    """A figure that scrolls sideways when it has less than `least_width` pixels.

    The page draws the rows' names beside it, from `meta`, so that they stay in view. The top and
    bottom `margins` are fixed to keep the two level.
    """
    top, bottom = margins
    drawn = figure(
        traces,
        top + len(rows) * ROW_HEIGHT + bottom,
        meta={
            "rows": list(map(printable, rows)),
            "row_height": ROW_HEIGHT,
            "least_width": least_width,
        },
        margin={"t": top, "b": bottom, "l": 0, "r": 0},
        xaxis={"automargin": False},
        yaxis=row_axis(list(map(escaped, rows))) | {"showticklabels": False},
    )
    return drawn.update_layout(**layout)


def row_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Rows by position, from the top, so that two names cut short alike stay two rows."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "ticklabelstandoff": 8,
    }


def setup_rows(names: Sequence[str]) -> tuple[dict[str, Any], int]:
    """An axis with a row for each setup, and the height that the rows need."""
    return row_axis(setup_labels(names, 22, lines=2)), len(names) * (46 if len(names) < 5 else 36)


def guide(axis: str, at: float) -> dict[str, Any]:
    """A dashed line across the plot, at a value of the `x` or `y` axis."""
    across = "y" if axis == "x" else "x"
    return {
        "type": "line",
        f"{axis}0": at,
        f"{axis}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": GREY, "width": 1.5, "dash": "dash"},
    }
