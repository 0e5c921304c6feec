"""Finds the files, lines and functions that a sentence names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaluator.answers.grounding import BEFORE_LINES, each_reference
from evaluator.answers.index import SampleIndex
from evaluator.answers.markdown import CODE
from evaluator.code.places import place_of
from evaluator.code.syntax import grammar_of
from evaluator.prompts.own_names import RESERVED

SYMBOL = re.compile(r"(?P<name>[A-Za-z_$][\w$]*(?:(?:\.|::|#|->)[\w$<>]+)*)(?P<call>\(.*\))?")
_FILE = re.compile(r"(?P<path>(?:[A-Z]:)?[\w$@./\\~-]+\.\w+)(?P<within>[:#]\S+| .*\d\)?)?")
# In "line 5, 3 is doubled" the 3 is not a line number.
_NUMBERS = r"\d{1,9}(?:(?:[-–,]|,? and | to |, (?=\d+(?! (?!and |of |in )\w)\b))L?\d{1,9}\b)*"
_LINE_REFERENCE = re.compile(
    rf"(?<![\w$@./\\~-])(?P<before>[\w$@./\\~-]+\.\w+)[`\"]?"
    rf"{BEFORE_LINES}(?P<after>{_NUMBERS})"
    rf"|\b[Ll]ines? (?P<lines>{_NUMBERS})(?: (?:of|in) (?:the )?`?(?P<file>[\w$@./\\~-]+\.\w+))?"
)
_HOST = re.compile(r"//[^/]*|[\d.]+|[^/\\]*\.(?:com|org|net|io|dev|cloud|internal|local)")
KIND = r"(?:method|function|constructor)"
_OWNER = (
    r"(?: (?:of|in|from) (?:the )?(?:class )?`?"
    r"(?P<owner>(?:[A-Z]:)?[\w$./\\-]+\.[\w$]+|[A-Z][\w$]*)\b`?)?"
)
_KIND_AFTER = re.compile(rf"(?: {KIND})?{_OWNER}")
_KIND_BEFORE = re.compile(rf"{KIND} $")
_IN_WORDS = re.compile(rf"\b[Tt]he (?P<name>\w+)(?= {KIND}\b)|\b(?:in|{KIND}) (?P<word>\w+)\b")
_NOT_BLAMED = re.compile(
    r"\b(?:not|(?:[Rr]ather than|[Ii]nstead of)(?: \w+ing)?"
    r"|called (?:by|from)|calls?|calling|like|unlike|as in)"
    r"(?: in| at| the)* `?$"
)
_FILE_FOLLOWS = re.compile(
    rf"(?: {KIND})?,? (?:\(|(?:\(?defined )?\(?(?:in|of|at|from|on) |[-–—] )(?:the )?(?:file )?`?"
)
_NAME_FOLLOWS = re.compile(rf"`?(?:['’]s|[,:]| [-–—→>])? \(?(?:in |inside )?(?:the )?(?:{KIND} )?")
_JOINED = re.compile(rf"`?(?: {KIND})?(?:,|,? (?:and|or))(?: in| at| the)* `?")
_CONTEXT = 30


@dataclass(frozen=True, slots=True)
class Mention:
    """A place that a sentence names, and where in the sentence."""

    start: int
    end: int
    file: str | None = None
    """With its line or function, if the spelling has one."""
    name: str | None = None
    is_function: bool = True
    """False for a name that could as well be a variable's."""
    is_unknown: bool = False
    """The sample has sources, and neither they nor a frame have this name."""

    @property
    def location(self) -> str:
        if self.file and self.name:
            return f"`{self.name}` in {self.file}"
        return self.file or self.name or ""

    @property
    def is_place(self) -> bool:
        """Whether the mention counts as a place on its own."""
        return self.is_function and not self.is_unknown

    @property
    def is_whole_file(self) -> bool:
        return not self.name and bool((file := file_in(self.location)) and not file["within"])


def joined(text: str, mentions: Sequence[Mention]) -> list[Mention]:
    """The first mention, and those joined to it by `and` or `or`."""
    places = list(mentions[:1])
    for mention in mentions[1:]:
        end = places[-1].end
        if mention.end != end and not _JOINED.fullmatch(text, end, mention.start):
            break
        places.append(mention)
    return places


def mentions_in(text: str, index: SampleIndex) -> list[Mention]:
    """The places that a sentence names, less those after "not", "calls" and the like."""
    lines = [Mention(*reference) for reference in line_references(text, index)]
    named = [
        mention
        for mention in _named(text, index)
        if not any(mention.start < line.end and line.start < mention.end for line in lines)
    ]
    mentions: list[Mention] = []
    for mention in sorted([*lines, *named], key=lambda mention: mention.start):
        pair = _paired(text, mentions[-1], mention) if mentions else None
        if pair and may_define(pair, index):
            mentions[-1] = pair
        else:
            mentions.append(mention)
    return [
        m for m in mentions if not _NOT_BLAMED.search(text, max(0, m.start - _CONTEXT), m.start)
    ]


def _paired(text: str, first: Mention, second: Mention) -> Mention | None:
    """A function and its file, in either order."""
    between = text[first.end : second.start]
    if not (first.file or second.name) and _FILE_FOLLOWS.fullmatch(between):
        return Mention(first.start, second.end, second.file, first.name)
    if not (first.name or second.file) and second.is_function and _NAME_FOLLOWS.fullmatch(between):
        return Mention(first.start, second.end, first.file, second.name)
    return None


def _named(text: str, index: SampleIndex) -> Iterator[Mention]:
    """Files and names. The crash or the sentence shows which names are functions."""
    names = [(code.span(), code["span"] or code["bare"]) for code in CODE.finditer(text)]
    for words in _IN_WORDS.finditer(text):
        start, end = words.span("name" if words["name"] else "word")
        if not any(first <= start < last for (first, last), _ in names):
            name = text[start:end]
            owned = (after := _KIND_AFTER.match(text, end)) and after["owner"] and words["name"]
            if owned or index.has_function(name):
                names.append(((start, end), name))
    reached = 0
    for (start, end), name in sorted(names):
        if file_in(name):
            yield Mention(start, end, file=name)
        elif (symbol := SYMBOL.fullmatch(name)) and start >= reached:
            after = _KIND_AFTER.match(text, end)
            owner = after["owner"] if after else None
            before = text[max(0, start - _CONTEXT) : start]
            has_kind_word = re.match(rf" {KIND}", text[end:]) or _KIND_BEFORE.search(before)
            of_a_class = re.search(r"(?:^|\.)[A-Z]\w*(?:\.|::|#)_*[a-z]", symbol["name"])
            called = symbol["call"] and "." not in symbol["name"] and symbol["name"] not in RESERVED
            is_known = index.has_function(symbol["name"])
            is_function = is_known or bool(has_kind_word or of_a_class or called)
            is_unknown = bool(index.sample.sources) and not is_known
            if after and owner and is_function and not _is_file(owner):
                name = name if "." in symbol["name"] else f"{owner}.{name}"
                reached = end = after.end()
            yield Mention(start, end, name=name, is_function=is_function, is_unknown=is_unknown)


def may_define(mention: Mention, index: SampleIndex) -> bool:
    """Whether a name may be a function or a class of its file. A source can show that it is not."""
    name = (mention.name or "").partition("(")[0]
    place = place_of(index.region(mention.location))
    if place.resolved:
        return True
    source = index.sample.sources.get(place.file or "", "")
    is_in_source = re.search(rf"\b{re.escape(name)}\b", source)
    is_variable = is_in_source and name.islower() and "." not in name
    is_member = name.startswith(("self.", "this.", "super"))
    return not (is_variable or is_member or name.isupper() or name.endswith(("Error", "Exception")))


def file_in(quote: str) -> re.Match[str] | None:
    file = _FILE.fullmatch(quote)
    return file if file and _is_file(file["path"]) else None


def _is_file(path: str) -> bool:
    return grammar_of(path) is not None or ("/" in path and not _HOST.fullmatch(path))


def line_references(text: str, index: SampleIndex) -> Iterator[tuple[int, int, str]]:
    """Each `file:line` and its span. A bare line is in the sentence's file or the only source."""
    references = list(_LINE_REFERENCE.finditer(text))
    if not references:
        return
    named = (file_in(code["span"] or code["bare"]) for code in CODE.finditer(text))
    files = {match["path"] for match in named if match} or set(index.sample.sources)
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
