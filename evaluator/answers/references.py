"""What an answer in prose refers to in its crash: the lines it cites and the places it blames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evaluator.answers.answer import Citation
from evaluator.answers.grounding import each_reference
from evaluator.answers.index import SampleIndex
from evaluator.answers.markdown import CODE
from evaluator.answers.prose import Form, Passage, Prose, Role
from evaluator.code.document import evidence_unit
from evaluator.code.places import place_of
from evaluator.code.roles import is_product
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
_OWNER = r"(?: (?:of|in|from) (?:the )?(?:class )?`?(?P<owner>[A-Z][\w$]*|[\w$./-]+\.[\w$]+)\b`?)?"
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
_EXCUSED = re.compile(
    r"\b(?:not|rather than|instead of|called (?:by|from)|calls?|calling|like|unlike|as in)"
    r"(?: in| at| the)* `?$"
)
_FILE_FOLLOWS = re.compile(
    rf"(?: {_KIND})?,? (?:\(|(?:\(?defined )?\(?(?:in|of|at|from|on) |[-–—] )(?:the )?(?:file )?`?"
)
_NAME_FOLLOWS = re.compile(rf"`?(?:['’]s|[,:]| [-–—→>])? \(?(?:in |inside )?(?:the )?(?:{_KIND} )?")
_LEADS = re.compile(r"[\W\d]*(?:(?:new |changed )?files?(?: changed)?:? )?`?", re.IGNORECASE)
_EDITS = re.compile(
    r"(?:\b(?:in|inside|within|(?:chang|updat|modif|fix|adjust|patch|edit|rewr|correct|extend)\w*"
    r"|made|make)|\b(?:add|appl)\w* .* to|^(?:added|implemented))"
    rf"(?: the| an?)?(?: new)?(?: {_KIND})? `?$",
    re.IGNORECASE,
)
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
    passages = [one for one in prose.passages if one.form is not Form.HEADING]
    told = [one for one in passages if one.role not in (Role.CHECK, Role.FIX)]
    lines = [cited for passage in told for cited in _lines_cited(passage, index)]
    if not index.sample.sources or not lines:
        sentences = (one for one in passages if not (one.is_block or one.role is Role.CHECK))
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


@dataclass(frozen=True, slots=True)
class _Mention:
    """A place that a sentence names, and where in the sentence."""

    start: int
    end: int
    file: str | None = None
    """With its line or function, if the spelling has one."""
    name: str | None = None
    is_function: bool = True
    """False for a name that could as well be a variable's."""
    is_foreign: bool = False
    """The sample has sources, and neither they nor a frame have this name."""

    @property
    def location(self) -> str:
        if self.file and self.name:
            return f"`{self.name}` in {self.file}"
        return self.file or self.name or ""

    @property
    def is_whole_file(self) -> bool:
        return not self.name and bool((file := _file_in(self.location)) and not file["within"])


def blamed_in(prose: Prose, index: SampleIndex) -> list[str]:
    """The places that an answer changed or would change, or else those that it blames."""
    changed = _changed([one for one in prose.passages if one.role is Role.FIX], index)
    if changed and not all(one.is_whole_file for one in changed):
        return list(dict.fromkeys(one.location for one in changed))
    blamed = _listed(prose, index) or _blamed(prose, index)
    # The cause may say where in a changed file the fault is.
    places = []
    for file in changed:
        inside = [one for one in blamed if index.lies_within(one.location, file.location)]
        places += [replace(one, file=one.file or file.file) for one in inside] or [file]
    return list(dict.fromkeys(one.location for one in places or blamed))


def _changed(fix: Sequence[Passage], index: SampleIndex) -> list[_Mention]:
    """What the paragraphs of a fix edit. Where files head them, those are all its files."""
    mentions = [(one, _mentions(one.text, index)) for one in fix if not one.is_block]
    headed: dict[_Mention, list[_Mention]] = {}
    loose: list[_Mention] = []
    head: _Mention | None = None
    done = None
    for passage, named in mentions:
        text = passage.text
        if named and named[0].file and _LEADS.fullmatch(text, 0, named[0].start):
            *others, head = _joined(text, [one for one in named if one.file])
            headed |= {one: [] for one in (*others, head)}
        if passage.paragraph == done:
            continue
        if head:
            places = [one for one in named if one.name and one.is_function]
        else:
            places = [one for one in named if one.is_function and not one.is_foreign]
        edited = [at for at, one in enumerate(places) if _is_edited(text, one, head)]
        if edited:
            (headed[head] if head else loose).extend(_joined(text, places[edited[0] :]))
        # What follows a paragraph's first sentence explains the change, and names bystanders.
        if edited or head:
            done = passage.paragraph
    changed = [
        one for file, names in headed.items() for one in _in_file(file, names, index)
    ] or loose
    product = [one for one in changed if _is_product(one)]
    return product or [one for one in changed if headed and _is_code(one.file or "")]


def _is_edited(text: str, mention: _Mention, head: _Mention | None) -> bool:
    before = text[: mention.start]
    if head and head.end <= mention.start <= head.end + 3:
        return True
    return bool(_LEADS.fullmatch(before) or _EDITS.search(before[-4 * _CONTEXT :]))


def _in_file(file: _Mention, names: Sequence[_Mention], index: SampleIndex) -> list[_Mention]:
    """The functions that are named under a file, or else the file."""
    if not file.is_whole_file:
        return [file]
    paired = [replace(one, file=file.file) for one in names if one.name and not one.file]
    return [one for one in paired if _may_define(one, index)] or [file]


def _may_define(mention: _Mention, index: SampleIndex) -> bool:
    """Whether a name may be a function or a class of its file. A source can show that it is not."""
    name = (mention.name or "").partition("(")[0]
    place = place_of(index.region(mention.location))
    if place.resolved:
        return True
    source = index.sample.sources.get(place.file or "", "")
    is_variable = (
        "." not in name and name.islower() and re.search(rf"\b{re.escape(name)}\b", source)
    )
    return not (is_variable or name.isupper() or name.startswith(("self.", "this.", "super")))


def _is_product(mention: _Mention) -> bool:
    file = _file_in(mention.file or "")
    return not _TEST.search(mention.name or "") and (not file or is_product(file["path"]))


def _is_code(path: str) -> bool:
    return bool((file := _file_in(path)) and grammar_of(file["path"]))


def _listed(prose: Prose, index: SampleIndex) -> list[_Mention]:
    """The rows of a list of locations."""
    advice = (one for one in prose.passages if one.role in (Role.PLACE, Role.FIX))
    rows = (row.strip("`-*.: ") for one in advice for row in one.text.split("\n"))
    listed = [row for row in rows if _is_listed_place(row, index)]
    listed = [row for row in listed if not _TEST.search(row)] or listed
    return [_Mention(0, 0, row) if _file_in(row) else _Mention(0, 0, name=row) for row in listed]


def _blamed(prose: Prose, index: SampleIndex) -> list[_Mention]:
    """The places of the sentence that most directly blames any."""
    aside = (Role.CHECK, Role.RULED_OUT, Role.NARRATION)
    told = [one for one in prose.passages if not (one.is_block or one.role in aside)]
    sentences = [one for one in told if one.form is not Form.HEADING]
    blaming = ((one, _BLAMES.search(one.text)) for one in sentences)
    texts = (
        *(one.text for one in told if one.role is Role.PLACE),
        *(one.text[cue.start() :] for one, cue in blaming if cue),
        *(one.text for one in sorted(prose.causes, key=lambda one: -one.weight)),
        *(one.text for one in told if one.role is Role.CAUSE),
        *(one.text for one in sorted(sentences, key=lambda one: -one.weight) if one.weight >= 0),
    )
    files: list[_Mention] = []
    for text in dict.fromkeys(texts):
        named = [one for one in _mentions(text, index) if one.is_function and not one.is_foreign]
        named = [one for one in named if not _TEST.search(one.location)]
        if exact := [one for one in named if not one.is_whole_file]:
            return _joined(text, exact)
        files = files or _joined(text, named)
    return files


def _is_listed_place(row: str, index: SampleIndex) -> bool:
    """A line that is nothing but a qualified name or a place in a file, and no call in a fix."""
    if file := _file_in(row):
        return bool(file["within"])
    symbol = _SYMBOL.fullmatch(row)
    parts = _NAME.findall(symbol["name"]) if symbol else []
    if len(parts) > 1 and index.sample.sources:
        return _is_known_function(row, index)
    return len(parts) > 2 or (len(parts) == 2 and parts[0][0].isupper())


def _joined(text: str, mentions: Sequence[_Mention]) -> list[_Mention]:
    """The first mention, and those joined to it by `and` or `or`."""
    joined = list(mentions[:1])
    for one in mentions[1:]:
        if one.end != joined[-1].end and not _JOINED.fullmatch(text, joined[-1].end, one.start):
            break
        joined.append(one)
    return joined


def _mentions(text: str, index: SampleIndex) -> list[_Mention]:
    """The places that a sentence names and does not excuse. "`f` in `a.py`" is one place."""
    lines = [_Mention(*reference) for reference in _line_references(text, index)]
    named = [
        one
        for one in _named(text, index)
        if not any(one.start < line.end and line.start < one.end for line in lines)
    ]
    mentions: list[_Mention] = []
    for one in sorted([*lines, *named], key=lambda one: one.start):
        pair = _paired(text, mentions[-1], one) if mentions else None
        if pair and _may_define(pair, index):
            mentions[-1] = pair
        else:
            mentions.append(one)
    return [m for m in mentions if not _EXCUSED.search(text, max(0, m.start - _CONTEXT), m.start)]


def _paired(text: str, first: _Mention, second: _Mention) -> _Mention | None:
    """A function and its file, in either order."""
    if (
        not first.file
        and not second.name
        and _FILE_FOLLOWS.fullmatch(text, first.end, second.start)
    ):
        return _Mention(first.start, second.end, second.file, first.name)
    follows = not (first.name or second.file) and _NAME_FOLLOWS.fullmatch(
        text, first.end, second.start
    )
    if follows and second.is_function:
        return _Mention(first.start, second.end, first.file, second.name)
    return None


def _named(text: str, index: SampleIndex) -> Iterator[_Mention]:
    """Files and names. The crash or the sentence shows which names are functions."""
    names = [(code.span(), code["span"] or code["bare"]) for code in CODE.finditer(text)]
    for words in _IN_WORDS.finditer(text):
        start, end = words.span("name" if words["name"] else "word")
        if not any(first <= start < last for (first, last), _ in names):
            name = text[start:end]
            owned = (after := _KIND_AFTER.match(text, end)) and after["owner"] and words["name"]
            if owned or _is_known_function(name, index):
                names.append(((start, end), name))
    reached = 0
    for (start, end), name in sorted(names):
        if _file_in(name):
            yield _Mention(start, end, file=name)
        elif (symbol := _SYMBOL.fullmatch(name)) and start >= reached:
            after = _KIND_AFTER.match(text, end)
            owner = after["owner"] if after else None
            said = re.match(rf" {_KIND}", text[end:]) or _KIND_BEFORE.search(
                text[:start][-_CONTEXT:]
            )
            of_a_class = re.search(r"(?:^|\.)[A-Z]\w*(?:\.|::|#)_*[a-z]", symbol["name"])
            called = symbol["call"] and "." not in symbol["name"] and symbol["name"] not in RESERVED
            is_known = _is_known_function(symbol["name"], index)
            is_function = is_known or bool(said or of_a_class or called)
            is_foreign = bool(index.sample.sources) and not is_known
            if after and owner and is_function and not _is_file(owner):
                name = name if "." in symbol["name"] else f"{owner}.{name}"
                reached = end = after.end()
            yield _Mention(start, end, name=name, is_function=is_function, is_foreign=is_foreign)


def _is_known_function(name: str, index: SampleIndex) -> bool:
    """Whether a source or a frame puts the name in a file."""
    last = re.split(r"[.:#>]", name.partition("(")[0])[-1]
    return last in index.identifiers and place_of(index.region(name)).resolved
