"""HTML from templates that escape every value, so that crashes and replies stay text."""

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from evaluator.reporting import words

TEMPLATES = Path(__file__).with_name("templates")

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Half a surrogate pair cannot be encoded, and a control character cannot be seen."""
    return _UNPRINTABLE.sub("\ufffd", text)


def _with_code(text: str) -> Markup:
    """The terminal's sentences put commands in backticks."""
    return Markup(re.sub(r"`(driftgate [^`]+)`", r"<code>\1</code>", str(escape(text))))


def _with_spans(text: str) -> Markup:
    """A sentence that was read from Markdown keeps its code in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment(*own_folders: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*own_folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(words, name) for name in ("number", "percent", "counted")}
    environment.filters |= {"with_code": _with_code, "with_spans": _with_spans}
    return environment


def render(template: Path, macro: str, *values: object, **named: object) -> str:
    """Call one macro of a template."""
    module = _environment(template.parent).get_template(template.name).module
    return printable(str(getattr(module, macro)(*values, **named)))
