"""Plotly reads tags in labels, so every name and quote passes through here."""

import html
import re
from collections.abc import Sequence

from evaluator.reporting.markup import printable

_PIECE = re.compile(r"[^\s/:_-]*[\s/:_-]?")


def inert(text: str) -> str:
    """
    >>> inert("<b>a & b</b>")
    '&lt;b&gt;a &amp; b&lt;/b&gt;'
    """
    return html.escape(printable(text), quote=False)


def shortened(text: str, width: int) -> str:
    """Names often differ only at their end, so the middle is what goes.

    >>> shortened("openai/gpt-4o skeleton T=0.2", 16)
    'openai/…on T=0.2'
    """
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def label(text: str, width: int, lines: int = 1) -> str:
    """Inert, and broken after a separator into at most `lines` lines of `width`.

    >>> label("local/SmolLM2-360M", 14, lines=2)
    'local/SmolLM2-<br>360M'
    """
    rows = [""]
    for piece in _PIECE.findall(" ".join(text.split())):
        if rows[-1] and len(rows[-1]) + len(piece.rstrip()) > width and len(rows) < lines:
            rows.append("")
        rows[-1] += piece
    return "<br>".join(inert(shortened(row.strip(), width)) for row in rows)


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
