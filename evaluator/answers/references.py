"""Finds the lines that an answer in prose cites, and the places that it blames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaluator.answers.answer import Citation
from evaluator.answers.index import SampleIndex
from evaluator.answers.markdown import CODE
from evaluator.answers.mentions import (
    KIND,
    SYMBOL,
    Mention,
    file_in,
    joined,
    line_references,
    may_define,
    mentions_in,
)
from evaluator.answers.outline import Form, Passage, with_role, without_role
from evaluator.answers.prose import NOT_ABOUT_THE_FAULT, Prose
from evaluator.answers.wording import Role, names_only_places, words_of
from evaluator.code.document import evidence_unit
from evaluator.code.roles import is_product, is_source
from evaluator.code.syntax import grammar_of

_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]+")
_IN_QUOTE_MARKS = re.compile(r"[\"“]([^\"“”`]{12,})[\"”]")
_LINE_NUMBER = re.compile(r"^[>\s]*\d+ ?[:|] ?")
_COMMENT = re.compile(r"(?://|#\s|/?\*|\.\.\.|…)")
_TRAILING_COMMENT = re.compile(r"\s(?://|#|<-+)\s.*")
_MESSAGE = re.compile(r"(?:Error|Exception): |\b[a-z]+ [a-z]+ [a-z]+ [a-z]")
_STATEMENT = re.compile(r"\w[\])]? [-+*/|]?= \S|;$|^(?:return|if|for|while|raise|throw|at|File) ")

_TEST = re.compile(r"(?:^|[./\\:#])(?:test(?![a-z])|tests\b|assert)|Tests?(?:Case)?\b|_test\.")
_BLAMES = re.compile(
    r"\b(?:cause|problem|issue|bug|culprit|fault|defect|mistake)\b(?: \w+){0,3}? "
    r"(?:is|lies|be|originates|comes)(?: \w+)? (?:in|at|on|within|inside|from|with)\b"
    r"|\b(?:culprit|to blame|at fault|comes from|originates (?:in|from))\b",
    re.IGNORECASE,
)
_OPENER = re.compile(
    r"^(?:(?:After|Upon|Having) \w+(?:ing|ed)\b[^,]*,|I \w+ed .*? found that|I traced .*? to"
    # In "`f` calls `g`, which never checks", the fault is g's.
    r"|`[^`]+` calls(?= `[^`]+`, which (?:\w+ )*?(?:never|without|does not|doesn['’]t)\b)) "
)
_EXPLAINS = re.compile(r"(?:This|That|These|It|Because|Since|With|When) ")
_ENDS_TITLE = re.compile(r":| [-–—] |$")
_LEADS = re.compile(
    r"[\W\d]{0,12}(?:(?:the|in|(?:new |changed )?files?(?: changed)?:?) `?)?", re.IGNORECASE
)
_NAMES_FILE = re.compile(rf"{_LEADS.pattern}[\w$@./\\~-]+\.\w", re.IGNORECASE)
_EDITS = re.compile(
    r"(?:\b(?:in|inside|within|(?:chang|updat|modif|fix|adjust|patch|edit|rewr|correct|extend)\w*"
    r"|made|make)|\b(?:add|appl)\w* .* to|(?:^|: )(?:added|implemented))"
    rf"(?: the| an?)?(?: new)?(?: {KIND})? `?$",
    re.IGNORECASE,
)
_CAPITALISED = re.compile(r"`[^`]*`|(?<=[a-z,] )(?P<word>[A-Z][a-z]+)(?![\w(\[#:/\\]|\.\w)")


def with_classes_marked(text: str, index: SampleIndex) -> str:
    """Put in backticks each class of the crash that would pass for a word, such as `Lock`."""
    code = (index.sample.trace, *index.sample.sources.values())

    def marked(found: re.Match[str]) -> str:
        word = found["word"]
        uses = (f"class {word}", f"{word}.", f"{word}(", f"{word}#")
        known = word in index.identifiers and any(use in part for use in uses for part in code)
        return f"`{word}`" if known else found[0]

    return _CAPITALISED.sub(marked, text)


def cited_in(prose: Prose, index: SampleIndex) -> tuple[Citation, ...]:
    """The lines that an answer quotes or points to. Code that it proposes is no evidence.

    If the sample has no source or the answer cites no line, the code names that it uses count.
    """
    passages = [p for p in without_role(prose.passages, Role.CHECK) if p.form is not Form.HEADING]
    lines = [cited for p in without_role(passages, Role.FIX) for cited in _lines_cited(p, index)]
    if not index.sample.sources or not lines:
        names = (name for p in passages if not p.is_block for name in _code_names(p.text))
        lines += [Citation(name, units=(name,), checked=False) for name in names]
    return tuple({cited.units or cited.quote: cited for cited in lines}.values())


def _lines_cited(passage: Passage, index: SampleIndex) -> Iterator[Citation]:
    if passage.is_block:
        for row in passage.text.split("\n"):
            quote = _LINE_NUMBER.sub("", row).strip()
            is_place = passage.role is Role.PLACE and _is_listed_place(quote, index)
            if len(_NAME.findall(quote)) > 1 and not (is_place or _COMMENT.match(quote)):
                yield from _quoted(quote, index, claimed=True)
        return
    whole = index.ground(passage.text)
    if whole.span and evidence_unit(passage.text) in whole.units:
        yield whole
        return
    for _, _, reference in line_references(passage.text, index):
        cited = index.ground(reference)
        known = any(reference.partition(":")[0] in path for path in index.sample.sources)
        yield cited if cited.span or known else replace(cited, units=(reference,), checked=False)
    for code in CODE.finditer(passage.text):
        quote = code["span"] or code["bare"]
        if not _NAME.fullmatch(quote) and _NAME.search(quote) and not file_in(quote):
            yield from _quoted(quote, index, claimed=bool(_STATEMENT.search(quote)))
    outside_spans = CODE.sub(lambda code: code["bare"] or "`", passage.text)
    for message in _IN_QUOTE_MARKS.findall(outside_spans):
        yield from _quoted(message.rstrip(".,"), index, claimed=False)


def _quoted(quote: str, index: SampleIndex, *, claimed: bool) -> Iterator[Citation]:
    """Only a quote `claimed` to be a program line can be a mismatch. Others may be examples."""
    cited = index.ground(quote)
    if not cited.span and claimed:
        cited = index.ground(_TRAILING_COMMENT.sub("", quote))
    if cited.span:
        yield cited
    elif claimed and (unit := evidence_unit(cited.quote)):
        if not index.sample.sources:
            yield Citation(cited.quote, units=(unit,), checked=False)
        elif not any(unit in line for line in index.units):
            yield cited


def _code_names(text: str) -> Iterator[str]:
    """`shop.Cart.total(int)` is `Cart` and `total`, however much of its package is given."""
    for code in CODE.finditer(text):
        quote = code["span"] or code["bare"]
        if file := file_in(quote):
            yield re.split(r"[/\\]", file["path"])[-1]
        elif symbol := SYMBOL.fullmatch(quote):
            yield from _NAME.findall(symbol["name"])[-2:]
        elif not _MESSAGE.search(quote):
            yield from _NAME.findall(quote)


def blamed_in(prose: Prose, index: SampleIndex) -> list[str]:
    """The places that an answer changed or would change, or else those that it blames."""
    fix = with_role(prose.passages, Role.FIX)
    places = _under_files(fix, index) or _listed(fix, index) or _edited(fix, index)
    if all(place.is_whole_file for place in places):
        listed = _listed(with_role(prose.passages, Role.PLACE), index)
        blamed = [place for place in listed if not place.is_whole_file] or _blamed(prose, index)
        places = [place for file in places for place in _narrowed(file, blamed, index)] or blamed
    else:
        places = [p for place in places for p in _narrowed(place, places, index)]
    return list(dict.fromkeys(mention.location for mention in places))


def _narrowed(file: Mention, blamed: Sequence[Mention], index: SampleIndex) -> list[Mention]:
    """The cause may say where in a changed file the fault is."""
    if not file.is_whole_file:
        return [file]
    inside = [m for m in blamed if m != file and index.lies_within(m.location, file.location)]
    return [replace(mention, file=mention.file or file.file) for mention in inside] or [file]


def _under_files(fix: Sequence[Passage], index: SampleIndex) -> list[Mention]:
    """The files named as headings within a fix, or the functions edited under them."""
    heads: list[Mention] = []
    functions: list[Mention] = []
    for passage in _first_sentences(fix):
        text, is_heading = passage.text, passage.form is Form.HEADING
        if _EXPLAINS.match(text) or not (heads or is_heading or _NAMES_FILE.match(text)):
            continue
        named = mentions_in(text, index)
        if named and named[0].file and (is_heading or _LEADS.fullmatch(text, 0, named[0].start)):
            heads += joined(text, [mention for mention in named if mention.file])
        if heads and heads[-1].is_whole_file:
            # The title of an item, as in "`_skip`: keeps it", counts as a function.
            names = [m for m in named if m.is_function or _ENDS_TITLE.match(text, m.end)]
            edited = _edited_in(text, [name for name in names if not name.file])
            paired = (replace(mention, file=heads[-1].file) for mention in edited)
            functions += [mention for mention in paired if may_define(mention, index)]
    narrow = [*functions, *(head for head in heads if not head.is_whole_file)]
    changed = [m for head in heads for m in [n for n in narrow if n.file == head.file] or [head]]
    return list(filter(_is_product, changed)) or list(filter(_is_code, changed))


def _first_sentences(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Only these name what changed. Later sentences also name code that was left alone."""
    paragraph = None
    for passage in passages:
        if passage.text and not passage.is_block:
            if passage.paragraph != paragraph or passage.text.lower().startswith("file"):
                yield passage
            paragraph = passage.paragraph


def _edited(fix: Sequence[Passage], index: SampleIndex) -> list[Mention]:
    """The first places that each paragraph of a fix says that it edits."""
    edits: dict[int, list[Mention]] = {}
    for passage in fix:
        if not (passage.is_block or edits.get(passage.paragraph)):
            named = [place for place in mentions_in(passage.text, index) if place.is_place]
            edits[passage.paragraph] = _edited_in(passage.text, list(filter(_is_product, named)))
    return [place for places in edits.values() for place in places]


def _edited_in(text: str, named: Sequence[Mention]) -> list[Mention]:
    """The subject of a sentence, or the object of an edit. A name that it calls is neither."""
    for at, mention in enumerate(named):
        before = text[: mention.start]
        if _LEADS.fullmatch(before) or _EDITS.search(before[-120:]):
            return joined(text, named[at:])
    return []


def _is_product(mention: Mention) -> bool:
    file = file_in(mention.file or "")
    return not _TEST.search(mention.name or "") and (not file or is_product(file["path"]))


def _is_code(mention: Mention) -> bool:
    return bool((file := file_in(mention.file or "")) and grammar_of(file["path"]))


def _listed(passages: Sequence[Passage], index: SampleIndex) -> list[Mention]:
    """The rows of a list of locations."""
    rows = (row.strip("`-*.: ") for passage in passages for row in passage.text.split("\n"))
    listed = [row for row in rows if _is_listed_place(row, index)]
    listed = [row for row in listed if not _TEST.search(row)] or listed
    return [Mention(0, 0, row) if file_in(row) else Mention(0, 0, name=row) for row in listed]


def _blamed(prose: Prose, index: SampleIndex) -> list[Mention]:
    """The places of the sentence that most directly blames any."""
    relevant = [p for p in without_role(prose.passages, *NOT_ABOUT_THE_FAULT) if not p.is_block]
    sentences = [p for p in relevant if p.form is not Form.HEADING]
    texts = (
        *(p.text for p in with_role(relevant, Role.PLACE)),
        *(p.text[cue.start() :] for p in sentences if (cue := _BLAMES.search(p.text))),
        # Under a heading, the code that the first sentence is about is at fault.
        *(p.text for p in prose.causes[:1] if p.role is Role.CAUSE and p.text.startswith("`")),
        *(p.text for p in sorted(prose.causes, key=lambda p: -p.weight)),
        *(p.text for p in with_role(relevant, Role.CAUSE)),
        *(p.text for p in sorted(sentences, key=lambda p: -p.weight) if p.weight >= 0),
        *(p.text for p in relevant if names_only_places(words_of(p.text))),
    )
    files: list[Mention] = []
    for sentence in dict.fromkeys(texts):
        text = _OPENER.sub("", sentence)
        named = [mention for mention in mentions_in(text, index) if mention.is_place]
        named = [mention for mention in named if not _TEST.search(mention.location)]
        if exact := [mention for mention in named if not mention.is_whole_file]:
            return joined(text, exact)
        files = files or joined(text, named)
    return files


def _is_listed_place(row: str, index: SampleIndex) -> bool:
    """A line that is nothing but a qualified name or a place in a file, and no call in a fix."""
    if file := file_in(row):
        return bool(file["within"]) or ("/" in row and is_source(row))
    symbol = SYMBOL.fullmatch(row)
    parts = _NAME.findall(symbol["name"]) if symbol else []
    if parts and parts[-1][0].isupper() and "(" not in row:
        return False  # A class, whose method may follow.
    if len(parts) > 1 and index.sample.sources:
        return index.has_function(row)
    return len(parts) > 2 or (len(parts) == 2 and parts[0][0].isupper())
