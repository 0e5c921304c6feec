"""What an answer in prose refers to in its crash: the lines it cites and the places it blames."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from evaluator.answers.answer import Citation
from evaluator.answers.grounding import each_reference
from evaluator.answers.index import SampleIndex
from evaluator.answers.prose import CODE, Passage, Prose, Role
from evaluator.code.document import evidence_unit
from evaluator.code.places import place_of
from evaluator.code.syntax import grammar_of
from evaluator.prompts.own_names import RESERVED

_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]+")
_SYMBOL = re.compile(r"(?P<name>[A-Za-z_$][\w$]*(?:(?:\.|::|#|->)[\w$<>]+)*)(?P<call>\(.*\))?")
_FILE = re.compile(r"(?P<path>(?:[A-Z]:)?[\w$@./\\~-]+\.\w+)(?P<within>[:#]\S+| .*\d\)?)?")
# In "line 5, 3 is doubled" the comma lists nothing.
_NUMBERS = r"\d{1,9}(?:(?:[-–,]|,? and | to |, (?=\d+(?! (?!and |of |in )\w)\b))L?\d{1,9}\b)*"
_LINE_REFERENCE = re.compile(
    rf"(?<![\w$@./\\~-])(?P<before>[\w$@./\\~-]+\.\w+)[`\"]?"
    rf"(?::L?|#L|,? \(?(?:(?:at|on) )?(?:[Ll]ines? |L))(?P<after>{_NUMBERS})"
    rf"|\b[Ll]ines? (?P<lines>{_NUMBERS})(?: (?:of|in) (?:the )?`?(?P<file>[\w$@./\\~-]+\.\w+))?"
)
_HOST = re.compile(r"//[^/]*|[\d.]+|[^/\\]*\.(?:com|org|net|io|dev|cloud|internal|local)")
_IN_QUOTE_MARKS = re.compile(r"[\"“]([^\"“”`]{12,})[\"”]")
_LINE_NUMBER = re.compile(r"^[>\s]*\d+ ?[:|] ?")
_COMMENT = re.compile(r"(?://|#\s|/?\*|\.\.\.|…)")
_TRAILING_COMMENT = re.compile(r"\s(?://|#|<-+)\s.*")
_MESSAGE = re.compile(r"(?:Error|Exception): |\b[a-z]+ [a-z]+ [a-z]+ [a-z]")
_STATEMENT = re.compile(r"\w[\])]? [-+*/|]?= \S|;$|^(?:return|if|for|while|raise|throw|at|File) ")

_KIND = r"(?:method|function|constructor)"
_OWNER = r"(?: (?:of|in|from) (?:the )?(?:class )?`?(?P<owner>[A-Z][\w$]*|[\w$./-]+\.[\w$]+)\b)?"
_KIND_AFTER = re.compile(rf"(?: {_KIND})?{_OWNER}")
_KIND_BEFORE = re.compile(rf"{_KIND} $")
_IN_WORDS = re.compile(rf"\b[Tt]he (?P<name>\w+)(?= {_KIND}\b)|\b(?:in|{_KIND}) (?P<word>\w+)\b")
_TEST = re.compile(r"(?:^|[./\\:#])(?:test(?![a-z])|tests\b|assert)|Tests?(?:Case)?\b|_test\.")
_BLAMES = re.compile(
    r"\b(?:cause|problem|issue|bug|culprit|fault|defect|mistake)\b(?: \w+){0,3}? "
    r"(?:is|lies|be|originates|comes)(?: \w+)? (?:in|at|on|within|inside|from|with)\b"
    r"|\b(?:culprit|to blame|at fault|comes from|originates (?:in|from))\b",
    re.IGNORECASE,
)
_EXCUSED = re.compile(r"\b(?:not|rather than|instead of|called (?:by|from))(?: in| at| the)* `?$")
_JOINED = re.compile(rf"`?(?: {_KIND})?(?:,|,? (?:and|or))(?: in| at| the)* `?")
_CAPITALISED = re.compile(r"`[^`]*`|(?<=[a-z,] )(?P<word>[A-Z][a-z]+)(?![\w(\[#:/\\]|\.\w)")
_CONTEXT = 30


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

    Its code names stand in for lines where there is no source, or where it cites no line.
    """
    told = [one for one in prose.passages if one.role not in (Role.CHECK, Role.FIX)]
    lines = [cited for passage in told for cited in _lines_cited(passage, index)]
    if not index.sample.sources or not lines:
        sentences = (one for one in prose.passages if not (one.is_block or one.role is Role.CHECK))
        names = (name for one in sentences for name in _code_names(one.text))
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
    for _, _, reference in _line_references(passage.text, index):
        cited = index.ground(reference)
        known = any(reference.partition(":")[0] in path for path in index.sample.sources)
        yield cited if cited.span or known else replace(cited, units=(reference,), checked=False)
    for code in CODE.finditer(passage.text):
        quote = code["span"] or code["bare"]
        if not _NAME.fullmatch(quote) and _NAME.search(quote) and not _file_in(quote):
            yield from _quoted(quote, index, claimed=bool(_STATEMENT.search(quote)))
    for message in _IN_QUOTE_MARKS.findall(
        CODE.sub(lambda code: code["bare"] or "`", passage.text)
    ):
        yield from _quoted(message.rstrip(".,"), index, claimed=False)


def _quoted(quote: str, index: SampleIndex, *, claimed: bool) -> Iterator[Citation]:
    """Only what is set out as a line of the program can be invented. `total([])` may illustrate."""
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
        if file := _file_in(quote):
            yield re.split(r"[/\\]", file["path"])[-1]
        elif symbol := _SYMBOL.fullmatch(quote):
            yield from _NAME.findall(symbol["name"])[-2:]
        elif not _MESSAGE.search(quote):
            yield from _NAME.findall(quote)


def _file_in(quote: str) -> re.Match[str] | None:
    file = _FILE.fullmatch(quote)
    return file if file and _is_file(file["path"]) else None


def _is_file(path: str) -> bool:
    return grammar_of(path) is not None or ("/" in path and not _HOST.fullmatch(path))


def _line_references(text: str, index: SampleIndex) -> Iterator[tuple[int, int, str]]:
    """Each `file:line` and its extent. A bare line is of its sentence's file, or the only one."""
    references = list(_LINE_REFERENCE.finditer(text))
    if not references:
        return
    named = (_file_in(code["span"] or code["bare"]) for code in CODE.finditer(text))
    files = {one["path"] for one in named if one} or set(index.sample.sources)
    for found in references:
        file = found["before"] or found["file"]
        if file and _HOST.fullmatch(file):
            continue  # The number is a port.
        if not file or not (_is_file(file) or f"{file}:" in found[0]):
            file = min(files) if len(files) == 1 else None
        if file:
            lines = (found["after"] or found["lines"]).replace(" to ", "-").replace("L", "")
            for reference in each_reference(f"{file}:{re.sub(',? and ', ',', lines)}"):
                yield found.start(), found.end(), reference


def blamed_in(prose: Prose, index: SampleIndex) -> list[str]:
    """The places that an answer blames, from the most direct way in which it names any."""
    told = [one for one in prose.passages if one.role not in (Role.CHECK, Role.RULED_OUT)]
    advice = [one for one in told if one.role in (Role.PLACE, Role.FIX)]
    sentences = [one for one in told if not one.is_block]
    rows = (row.strip("`-*.: ") for one in advice for row in one.text.split("\n"))
    if listed := [row for row in rows if _is_listed_place(row, index)]:
        return list(dict.fromkeys([row for row in listed if not _TEST.search(row)] or listed))
    blaming = ((one, _BLAMES.search(one.text)) for one in sentences)
    texts: Iterable[str] = (
        *(one.text for one in sentences if one.role is Role.PLACE),
        *(one.text[cue.start() :] for one, cue in blaming if cue),
        *(one.text for one in prose.causes),
        *(one.text for one in sentences if one.role is Role.FIX and one.weight >= 0),
        *(one.text for one in sorted(sentences, key=lambda one: -one.weight) if one.weight >= 0),
    )
    whole_file: list[str] = []
    for text in texts:
        places = _first_places(text, index)
        if places and not ((file := _file_in(places[0])) and not file["within"]):
            return places
        whole_file = whole_file or places
    return whole_file


def _is_listed_place(row: str, index: SampleIndex) -> bool:
    """A line that is nothing but a qualified name or a place in a file, and no call in a fix."""
    if file := _file_in(row):
        return bool(file["within"])
    symbol = _SYMBOL.fullmatch(row)
    parts = _NAME.findall(symbol["name"]) if symbol else []
    if len(parts) > 1 and index.sample.sources:
        return _is_known_function(row, index)
    return len(parts) > 2 or (len(parts) == 2 and parts[0][0].isupper())


def _first_places(text: str, index: SampleIndex) -> list[str]:
    """A sentence blames the first place that it names, and those joined to it by `and` or `or`."""
    lines = list(_line_references(text, index))
    named = [
        (start, end, place)
        for start, end, place in _named_places(text, index)
        if not any(start < last and first < end for first, last, _ in lines)
    ]
    found = [
        (start, end, place)
        for start, end, place in sorted([*lines, *named])
        if not _TEST.search(place) and not _EXCUSED.search(text[max(0, start - _CONTEXT) : start])
    ]
    exact = [one for one in found if not (file := _file_in(one[2])) or file["within"]]
    places: list[str] = []
    reached = 0
    for start, end, place in exact or found:
        if places and end != reached and not _JOINED.fullmatch(text, reached, start):
            break
        places.append(place)
        reached = end
    return places


def _named_places(text: str, index: SampleIndex) -> Iterator[tuple[int, int, str]]:
    """Files, and names that the crash or the sentence shows to be functions, not variables."""
    names = [(code.span(), code["span"] or code["bare"]) for code in CODE.finditer(text)]
    for words in _IN_WORDS.finditer(text):
        start, end = words.span("name" if words["name"] else "word")
        if not any(first <= start < last for (first, last), _ in names):
            name = text[start:end]
            owned = (after := _KIND_AFTER.match(text, end)) and after["owner"] and words["name"]
            if owned or _is_known_function(name, index):
                names.append(((start, end), name))
    for (start, end), name in names:
        if _file_in(name):
            yield start, end, name
        elif (symbol := _SYMBOL.fullmatch(name)) and (after := _KIND_AFTER.match(text, end)):
            said = re.match(rf" {_KIND}", after[0]) or _KIND_BEFORE.search(text[:start][-_CONTEXT:])
            of_a_class = re.search(r"(?:^|\.)[A-Z]\w*(?:\.|::|#)_*[a-z]", symbol["name"])
            called = symbol["call"] and "." not in symbol["name"] and symbol["name"] not in RESERVED
            shaped = said or of_a_class or called
            if _is_known_function(symbol["name"], index) or (shaped and not index.sample.sources):
                yield start, after.end(), _owned(name, after["owner"])


def _owned(name: str, owner: str | None) -> str:
    if not owner or "." in name.partition("(")[0]:
        return name
    return f"{owner}:{name}" if _is_file(owner) else f"{owner}.{name}"


def _is_known_function(name: str, index: SampleIndex) -> bool:
    """Whether a source or a frame puts the name in a file."""
    return place_of(index.region(name)).resolved
