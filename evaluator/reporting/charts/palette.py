"""One colour for each setup, category and pattern, from palettes made for colour-blind readers.

Setups use Paul Tol's "vibrant" scheme, its blue lightened for dark pages. Categories use Okabe and
Ito's, then Tol's "light".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.setup import Setup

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


@dataclass(frozen=True, slots=True)
class Look:
    """Six colours is as many as stay apart, so later setups differ in shape as well."""

    colour: str
    symbol: str
    glyph: str
    dash: str


@dataclass(frozen=True)
class Palette:
    setups: dict[str, Look]
    categories: dict[str, str]

    @classmethod
    def of(cls, setups: Sequence[Setup]) -> "Palette":
        """For all the setups of one sweep, so that showing fewer changes no colour."""
        looks = (Look(colour, *shape) for shape in _SETUP_SHAPES for colour in _SETUP_COLOURS)
        names = [name for setup in setups for name in setup.categories]
        if set(names) & (DEFAULT_CATEGORIES.keys() - {"other"}):
            names = [*DEFAULT_CATEGORIES, *names]
        return cls(
            dict(zip((setup.name for setup in setups), cycle(looks))),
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
