"""Splits Markdown into headings, sentences and code, without its emphasis or line wrapping."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from evaluator.code.locations import LINK, link_text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

LONGEST_SENTENCE = 2_000
"""Longer runs of text are cut up, so that no pattern's cost grows with the answer."""

CODE = re.compile(
    r"`(?P<span>[^`]+)`"
    r"|(?<![\w$./\\@-])(?![a-z]++[ ,]|(?:e\.g|i\.e|and/or)\b)(?P<bare>"
    r"(?:(?:[A-Z]:|\.{1,2}|~)?[/\\])?(?:[\w$@.-]+[/\\])*(?!\d+\.\d)[\w$-]+(?:(?:\.|::|#"
    r"|->)[A-Za-z_$][\w$]*)+"
    r"(?::\w+(?:[-:,.]\w+)*)?(?:\([^()`]*\))?"
    r"|\.{0,2}(?:/[\w.-]*\w){2,}|[\w.-]+(?:/[\w.-]*\w){2,}"
    r"|[\w$]+(?:\((?!s\))[^()`]*\)|(?:\[[^\[\]`]*\])+)"
    r"|[\w$]*(?:[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|_[A-Za-z\d])[\w$]*)",
    re.ASCII,
)
"""Code in a sentence: in backticks, or shaped as only a path or a name in code is."""

_INLINE = re.compile(
    r"``(?P<doubled>[^`]+)``|`[^`]+`"
    rf"|{LINK.pattern}"
    # Codex cites a file so.
    r"|【F:(?P<cited>[^†】]+)†(?P<cited_lines>L\d+(?:-L\d+)?)】"
    r"|(?<![\w*])(?P<stars>\*{1,3})(?![\s*])"
    r"(?P<starred>(?:`[^`]+`|[^*`]++|\*[^*`]++(?<!\s)\*(?!\*\W)){1,99}?)(?<!\s)(?P=stars)(?!\*)"
    # One word between underscores is a name, such as __init__.
    r"|(?<!\w)(?P<lines>__?)(?P<underlined>[^\s_]+(?: [^_]+|:))(?P=lines)(?!\w)"
)
_WRAPPED_AT_HYPHEN = re.compile(r"-(?<=\w-) *\n *(?=\w)")
_SUMMARY = re.compile(r"^(?:<details[^<>]*>\s*)?<summary>(.*)</summary>$|^</?details>$", re.M)
_BULLET = re.compile(r"^( *)• ", re.M)
_SENTENCE_END = re.compile(
    r"(?<![\w)\]])`[^`\s][^`]*`|\b(?:e\.g|i\.e|vs|cf)\."
    r"|(?P<end>[.!?][\"'”)]*\s+(?![a-z]+ )|[。！？])"
)


def blocks(text: str) -> list["Token"]:
    """The block tokens of a text, or of the fence that holds all of it."""
    text = _SUMMARY.sub(lambda tag: f"\n### {tag[1]}\n" if tag[1] else "", text)
    tokens = _parser().parse(_BULLET.sub(r"\1- ", text))
    if len(tokens) == 1 and tokens[0].info.strip() in ("markdown", "md"):
        return _parser().parse(tokens[0].content)
    return tokens


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # `plain` reads the inline markup, since `List<T>` is text here and a backslash is in a path.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser.disable(["reference", "inline", "text_join"])


def plain(source: str) -> str:
    """Inline Markdown without emphasis. A link to a file gives its path and line.

    >>> plain("**See** [job.py](src/job.py#L8) for `__init__`")
    'See `src/job.py:8` for `__init__`'
    """
    return _INLINE.sub(_unmarked, _WRAPPED_AT_HYPHEN.sub("-", source))


def _unmarked(found: re.Match[str]) -> str:
    if found["doubled"]:
        return f"`{found['doubled'].strip()}`"
    if found["label"]:
        return link_text(plain(found["label"]), found["target"])
    if found["cited"]:
        return f"({link_text(found['cited'], found['cited'] + '#' + found['cited_lines'])})"
    emphasised = found["starred"] or found["underlined"]
    return plain(emphasised) if emphasised else found[0]


def sentences(text: str) -> Iterator[str]:
    """
    >>> list(sentences("It calls `a. B`,\\ne.g. Twice. Then it stops."))
    ['It calls `a. B`, e.g. Twice.', 'Then it stops.']
    """
    text = " ".join(text.split())
    ends = [found.end() for found in _SENTENCE_END.finditer(text) if found["end"]]
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        for at in range(start, end, LONGEST_SENTENCE):
            if sentence := text[at : min(end, at + LONGEST_SENTENCE)].strip():
                yield sentence
