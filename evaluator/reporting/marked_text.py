"""An answer's Markdown as HTML, with the cause and the quotes that were read from it marked.

It gives headings, lists, emphasis, code and tables. Links, images and tags stay text.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from evaluator.answers.answer import Answer, Citation
from evaluator.answers.prose import read_prose

LONGEST = 50_000
_MOST_QUOTES = 200
_WRAPPERS = {
    "text": "{}",
    "code_inline": "<code>{}</code>",
    "fence": "<pre>{}</pre>",
    "code_block": "<pre>{}</pre>",
}


def _marked_token(_renderer: object, tokens: Sequence[Token], at: int, *_: Any) -> str:
    return _WRAPPERS[tokens[at].type].format(tokens[at].meta["marked"])


# As where prose is read, `List<T>` and `a &amp b` are text, and a backslash belongs to a path.
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_PARSER.disable(["link", "image", "autolink", "reference", "entity", "escape"])
for _kind in _WRAPPERS:
    _PARSER.add_render_rule(_kind, _marked_token)


def is_prose(answer: Answer) -> bool:
    return answer.from_text or "\n" in (answer.hypothesis or "")


def marked_hypothesis(answer: Answer) -> Markup:
    text = (answer.hypothesis or "")[:LONGEST]
    tokens = _PARSER.parse(text)
    if len(tokens) == 1 and tokens[0].info.strip() in ("markdown", "md"):
        tokens = _PARSER.parse(tokens[0].content)
    leaves = list(_leaves(tokens))
    words = "".join(f"{leaf.content}\n" for leaf in leaves)
    in_code = [leaf.type != "text" for leaf in leaves for _ in range(len(leaf.content) + 1)]
    marks = [""] * len(words)
    for start, end, kind in (*_causes(answer, words), *_quotes(answer, words, in_code)):
        marks[start:end] = (f"{mark} {kind}".strip() for mark in marks[start:end])
    start = 0
    for leaf in leaves:
        leaf.meta["marked"] = _marked(leaf.content, marks[start : start + len(leaf.content)])
        start += len(leaf.content) + 1
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _leaves(tokens: Sequence[Token]) -> Iterator[Token]:
    """Each token that holds words. A heading is made smaller than the page's own."""
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = "h6"
        elif token.type.startswith(("em_", "strong_")) and token.markup.startswith("_"):
            token.type, token.content = "text", token.markup  # As in `__init__`.
        if token.type in _WRAPPERS:
            yield token
        yield from _leaves(token.children or ())


def _causes(answer: Answer, words: str) -> Iterator[tuple[int, int, str]]:
    for sentence in read_prose(answer.hypothesis or "").causes:
        pattern = r"\W*".join(re.findall(r"\w+", sentence.text))
        if pattern and (found := re.search(rf"{pattern}[^\w\s]*", words)):
            yield *found.span(), "dg-cause"


def _quotes(answer: Answer, words: str, in_code: list[bool]) -> Iterator[tuple[int, int, str]]:
    """Each quote is marked once, preferably where it is formatted as code."""
    for citation in (answer.evidence or ())[:_MOST_QUOTES]:
        pattern = r"\s*".join(map(re.escape, citation.quote.split()))
        spans = [found.span() for found in re.finditer(rf"(?<!\w){pattern}(?!\w)", words)]
        if pattern and spans:
            yield *max(spans, key=lambda span: in_code[span[0]]), _kind_of(citation)


def _kind_of(citation: Citation) -> str:
    if not citation.checked:
        return "dg-unchecked"
    return "dg-found" if citation.units else "dg-mismatch"


def _marked(text: str, marks: Sequence[str]) -> str:
    pieces = []
    for kinds, run in groupby(zip(text, marks, strict=True), key=lambda pair: pair[1]):
        piece = escape("".join(letter for letter, _ in run))
        pieces.append(f'<mark class="{kinds}">{piece}</mark>' if kinds else piece)
    return "".join(pieces)
