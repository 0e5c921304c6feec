"""Takes an answer in prose or Markdown apart: what states the cause, checks it, or fixes it.

The cues are those of English explanations in general. None names a project or a kind of bug.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_CAUSE_WORDS = 60
"""A cause ends within the 128 tokens that the embedding model reads."""
_CAUSE_SENTENCES = 3
_LONGEST_PIECE = 2_000
"""Longer runs of text are cut up, so that no pattern's cost grows with the answer."""


class Role(Enum):
    """What a passage, or the section that it stands in, is for."""

    ACCOUNT = auto()
    CAUSE = auto()
    SUMMARY = auto()
    PLACE = auto()
    EVIDENCE = auto()
    CHECK = auto()
    NEXT_STEPS = auto()
    FIX = auto()
    RULED_OUT = auto()


@dataclass(slots=True)
class Passage:
    """A sentence, with its code spans in backticks, or a block of code."""

    text: str
    role: Role
    paragraph: int
    is_block: bool = False
    tells_of_test: bool = False
    weight: float = 0
    """How much it reads like the statement of a cause."""


@dataclass(frozen=True, slots=True)
class Prose:
    passages: Sequence[Passage]
    causes: Sequence[Passage]
    """The clearest first."""

    @property
    def cause(self) -> str | None:
        chosen = set(map(id, self.causes))
        return " ".join(one.text for one in self.passages if id(one) in chosen) or None

    @property
    def check(self) -> str | None:
        steps = (one for one in self.passages if one.role is Role.CHECK)
        return "\n".join(f"```\n{s.text}\n```" if s.is_block else s.text for s in steps) or None


def _cue(pattern: str) -> re.Pattern[str]:
    """Cues are sought in lower case, where `x` stands for code: ignoring case is far slower."""
    return re.compile(pattern)


CODE = re.compile(
    r"`(?P<span>[^`]+)`"
    r"|(?<![\w$./\\@-])(?!(?:e\.g|i\.e|and/or)\b)(?P<bare>"
    r"(?:(?:[A-Z]:|\.{1,2}|~)?[/\\])?(?:[\w$@.-]+[/\\])*(?!\d+\.\d)[\w$-]+(?:(?:\.|::|#"
    r"|->)[A-Za-z_$][\w$]*)+"
    r"(?::\w+(?:[-:,.]\w+)*)?(?:\([^()`]*\))?"
    r"|\.{0,2}(?:/[\w.-]*\w){2,}|[\w.-]+(?:/[\w.-]*\w){2,}"
    r"|[\w$]+(?:\((?!s\))[^()`]*\)|(?:\[[^\[\]`]*\])+)"
    r"|[\w$]*(?:[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|_[A-Za-z\d])[\w$]*)",
    re.ASCII,
)
"""Code in a sentence: in backticks, or shaped as only a path or a name in code is."""

# Words that a language or its runtime defines say what went wrong, and name nothing of a project.
_OF_THE_LANGUAGE = re.compile(
    r"None(?:Type)?|null|nil|undefined|NaN|[Tt]rue|[Ff]alse|await|async|str|int|float|bytes|dict"
    r"|\w*(?:Error|Exception)"
)
_LINES = r"(?:lines? |L)\d+(?:(?:[-–,]| and | to ) ?L?\d+)*"
_KIND = r"(?:method|function|constructor|class|module|file)\b"
_NAMED = rf"(?:[Tt]he )?(?:{_KIND} )?X\b(?: {_KIND})?"
_ONE_PLACE = re.compile(
    rf"\b(?:{_LINES} (?:of|in) )?(?:{_NAMED}|[Tt]he \w+ {_KIND} of (?:X\b|[A-Z]\w+))"
    rf"(?:,? (?:(?:in|of|at|on) )?(?:{_NAMED}|{_LINES})| \((?:X|{_LINES})\))*"
)

_FAULT = r"(?:cause|problem|issue|bug|reason|culprit|fault|defect|flaw|mistake)s?"
_LEAD_IN = re.compile(
    r"(?:^|(?<=[.:] ))(?:[\w ]{1,40}, )?(?:(?:[Tt]he|This) )?(?:\w+ ){0,3}?"
    rf"(?:{_FAULT}|test|failure|error)"
    r"(?: \w+){0,6}?,? (?:because(?: of)?|due to|(?:is|be) that|caused by) "
)
_CHECKING = r"(?:verif(?:y|ied)|confirm(?:ed)?|check(?:ed)?|test(?:ed)?|refuted?|prove)"
_TITLES = (
    (Role.RULED_OUT, _cue(r"ruled out|rejected|red herring|not the cause|counter.evidence")),
    (
        Role.CHECK,
        _cue(
            rf"^(?:suggested |quick )?(?:verification|confirmation)(?: steps?)?$|验证"
            rf"|^(?:how (?:to|you can) |(?:steps? )?to |quick |suggested ){_CHECKING}\b"
            r"|^(?:verify|confirm|check)(?: it| this)?$"
        ),
    ),
    (Role.NEXT_STEPS, _cue(r"next steps?|debugging|what to (?:do|try)|things to")),
    (Role.EVIDENCE, _cue(r"^(?:\w+ )?evidence$|^证据")),
    (Role.PLACE, _cue(r"\blocations?\b|^where\b|^(?:culprit|file|faulty \w+)s?$|位置")),
    (Role.CAUSE, _cue(r"\bcauses?\b|^why\b|^what.* (?:wrong|happen)|hypothesis|原因")),
    (Role.FIX, _cue(r"\bfix|solution|resolution|recommend|suggest|remed|workaround|patch|修复")),
    (Role.FIX, _cue(r"\bcorrect(?:ed|ion)|\bto (?:be )?(?:modif|chang|address)")),
    (Role.CAUSE, _cue(rf"^(?:the )?(?:\w+ )?{_FAULT}(?: identifi\w+)?$")),
    (Role.SUMMARY, _cue(r"conclusion|summary|^diagnosis$|tl;?dr|verdict")),
)
_LABEL = re.compile(r"(?:\d+\. )?([^\W\d_][\w '’/&-]{0,40}?) ?(?::(?: +|$)|：)")
_LONGEST_LABEL = 5

_RULES_OUT = _cue(
    rf"(?:\bnot|n['’]t) (?:to )?(?:be )?(?:the|a|an|at) (?:\w+ )?{_FAULT}\b|\bnot to blame"
    rf"|\b{_FAULT} (?:is|does)(?: not|n['’]t)\b|\bruled? out|red herring|\bunrelated to"
    r"|\b(?:is|are|looks?|seems?|works?) (?:fine|innocent)\b"
)
_RETRACTS = _cue(r"\b(?:at first|initially),? i\b|\bi (?:first|initially) ")
_POINTS_TO_PLACE = _cue(rf"\b{_FAULT} (?:is|lies) in(?: the| this| these)?(?: \w+)?:$")
_TURNS = _cue(r"\b(?:but|rather|instead|however)\b|[;:—]")
_OFFERS_CHECK = _cue(
    rf"(?:^|; |\bso,? )to (?:\w+ly )?{_CHECKING}\b.*[,:]|\bway to {_CHECKING}\b"
    rf"|^to {_CHECKING} (?:this|it|that)\b"
    rf"|\b(?:you|we|this|it) (?:can|could) (?:be )?(?:\w+ly )?{_CHECKING}\b(?: \w+){{0,3}}"
    r"(?: by| with|:)"
    rf"|^{_CHECKING} (?:this |it |that )?(?:by|with)\b|(?<!needed )\bto (?:confirm"
    r"|verify)(?: this| it)?\.?$"
    r"|^if (?:i am|i['’]m|this is) (?:right|wrong|correct)"
    r"|\bif .*\bi(?: am|['’]m) wrong"
)
_YOU = r"^(?:(?:first|then|next|now|please|just|try),? |you (?:can|could|should) )?"
_OBSERVES = _cue(
    rf"{_YOU}(?:(?:print|log|(?:re-?)?run|dump|watch)(?: (?!is\b|was\b|fails?\b|of\b)|\()"
    r"|write .* to (?:stderr|stdout|the (?:log|console))"
    r"|(?:add|set|put|insert|place) (?:an? )?(?:\w+ )?`?(?:breakpoint|assert|print|log|console\.)"
    r"|(?:printing|logging|running) .* (?:should|will|would) )"
    r"|^try (?:printing|logging|running)"
)
# The same verbs list what the code does, step by step, and what a fix should do.
_MAY_OBSERVE = _cue(rf"{_YOU}(?:assert|check|inspect|verify|confirm|look at) (?!is\b|fails?\b)")
_GUARDS = _cue(r"\bbefore (?:us|access|call|read|index|dereferenc)ing\b")
_PREDICTS = _cue(r"^(?:if|otherwise|then|expect)\b|\b(?:should|will|would|expect)\b")
_PROPOSES = _cue(
    r"\bto (?:fix|resolve|address|correct|solve|avoid|prevent|remedy|rectify) (?:this|it|that"
    r"|the)\b"
    r"|\b(?:the|a|this|possible|potential|suggested|proposed) (?:fix|solution)\b"
    r"|\b(?:should|must|needs? to|has to|can|could) be (?:fixed|modified|updated|changed"
    r"|adjusted|added|corrected|replaced|reviewed|implemented)"
    r"|\b(?:we|you|i) (?:\w+ )?(?:need to|should|must|suggest|recommend)\b"
    r"|\b(?:corrected|fixed|updated|modified) (?:version|code)\b|\b(?:would|will|should) (?:fix"
    r"|resolve)\b"
    r"|^(?:fix|add|change|replace|modify|update|use|ensure|make sure|guard|wrap|consider|remove"
    r"|implement|adjust|review|by \w+ing)\b(?! (?:of|is|was)\b)"
)
_NO_STATEMENT = -6
_WORD = re.compile(r"[^\W\d_]{2}")
_OF_THE_TEST = _cue(
    r"^(?:(?!to )\w+[,:]? ){0,4}?(?:the|this) (?:failing |failed |unit )?(?:x )?test\b"
    r"(?!.*\b(?:because|due to)\b)"
)
_WEIGHTS = (
    # It announces the cause.
    (
        3,
        _cue(
            rf"\b(?:root|underlying|real|actual|likely|main|primary) {_FAULT}\b|原因|根因"
            r"|\b(?:is|be) (?:\w+ly )?(?:the|what) (?:cause|reason|culprit)"
            rf"|\b(?:the|this) (?:\w+ )?{_FAULT}(?: (?:of|for|with"
            rf"|here)(?: \w+){{0,3}})? (?:\w+ly )?"
            r"(?:is|was|lies|arises|stems|occurs|comes|originates|seems|appears|m\w+ be|could be)\b"
        ),
    ),
    # It gives a reason.
    (
        2,
        _cue(
            r"\b(?:because|due to|caused by|(?:stem|result|arise)s? from|a result of|why)\b"
            r"|因为|由于"
        ),
    ),
    # It finds fault with what the code does.
    (
        2.5,
        _cue(
            r"(?:\bnot|n['’]t|\bfail(?:s|ed|ing)? to) (?:be |being )?(?:\w+ly )?"
            r"(?:handl|check|account|consider|validat|guard|support|updat|initiali|await|tak"
            r"|preserv|convert|set\b|reset|clos|releas)"
            r"|(?:\bnot|n['’]t) (?:be |being )?(?:correctly|properly)\b"
            r"|\b(?:is|are|be) (?:incorrect|wrong|flawed|faulty)\b"
            r"|\b(?:incorrectly|wrongly|improperly|mistakenly|erroneously|mishandl\w+|never"
            r"|assum(?:es|ing)"
            r"|forg[eo]ts?|lacks?|missing|ignores|without (?:an? |any )?(?:\w+ )?(?:check|guard"
            r"|\w+ing\b))"
        ),
    ),
    (
        1,
        _cue(
            r"\b(?:instead of|rather than|even though|incorrect|wrong|however|but)\b|\bnot\b|n['’]t"
        ),
    ),
    # It leads to the failure.
    (
        1.5,
        _cue(
            r"\b(?:caus(?:es|ing)|lead(?:s|ing)? to|result(?:s|ing) in|therefore|hence)\b"
            r"|, so\b|导致"
        ),
    ),
    # It draws a conclusion.
    (1, _cue(r"\b(?:seems|appears|possible|likely|suggests|indicates|implies|means) that\b")),
    # It tells what the test does, or what was seen.
    (-2, _OF_THE_TEST),
    (-1.5, _cue(r"\b(?:expect(?:s|ed)|assert\w*|error message|stack trace|traceback)\b")),
    (-1.5, _cue(r"\boccurred (?:at|in|on) line\b")),
    # It leads up to the cause, or gives up on it.
    (
        _NO_STATEMENT,
        _cue(
            r"\?$|^(?:here(?: is| are|['’]s)|let['’]?s|let (?:me|us)|i(?:['’]ll| will))\b"
            r"|\b(?:unclear|(?:difficult|hard|impossible|unable|not possible) to (?:say|tell"
            r"|determine|pinpoint|identify|provide|diagnose))"
            r"|\b(?:i|we) (?:cannot|can['’]t|could not|(?:have|was|am) not)\b|\bapolog"
            r"|\b(?:as follows|the following(?: \w+){0,3}):$"
            r"|^(?:title|please|sure|certainly|okay|thanks?|(?:i )?hope|good luck|feel free)\b"
            r"|\b(?:further|more) (?:information|investigation|analysis|context)\b"
            r"|\bto (?:\w+ )?(?:understand|determine|identify|investigate|diagnose|find"
            r"|pinpoint) (?:the (?:\w+ )?(?:cause|issue|problem|bug)|why)"
        ),
    ),
)
_SECTION_WEIGHTS = {Role.CAUSE: 4, Role.SUMMARY: 1, Role.EVIDENCE: -2, Role.PLACE: -1}
_STATES_A_CAUSE = 1.5
_REFERS_BACK = _cue(r"(?:this|that|it|specifically|as a result|so|therefore|hence|thus)\b")
_BREAK = re.compile(
    r"`[^`]+`|\b(?:e\.g|i\.e|vs|cf)\.|(?P<end>[.!?][\"'”)]*\s+(?![a-z]+ )|[。！？]|\n)"
)
_WRAPPED = re.compile(r"(?<=[\w,`])\n(?=[a-z]+\b[ ,]|[a-z]+\.(?:\s|$))")


def read_prose(text: str) -> Prose:
    """Find the parts of an answer.

    >>> prose = read_prose("The test adds one. It fails because `items` is empty. Print `items`.")
    >>> prose.cause, prose.check
    ('It fails because `items` is empty.', 'Print `items`.')
    """
    passages = list(_passages(text))
    return Prose(passages, _causes(passages))


def gist(cause: str) -> str:
    """What the embedding model reads of a cause: no names, and no words that only lead up to it.

    >>> gist("The test `test_total` fails because the cart is empty.")
    'the cart is empty.'
    """
    return _LEAD_IN.sub("", without_names(cause))


def without_names(text: str) -> str:
    """The text with one stand-in for each path and name in code, however it is spelled.

    >>> without_names("`lock()` in src/pool.py:14 returns `None`, and so does getLock.")
    'X returns None, and so does X.'
    """

    def stand_in(code: re.Match[str]) -> str:
        name = code["span"] or code["bare"]
        return name if _OF_THE_LANGUAGE.fullmatch(name) else "X"

    return _ONE_PLACE.sub("X", CODE.sub(stand_in, text[:_LONGEST_PIECE]))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # `List<T>` and `a &amp b` are text here, and a backslash belongs to a path.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser.disable(["entity", "escape", "reference", "inline", "text_join"])


def _passages(text: str) -> Iterator[Passage]:
    """A heading sets the role until the next. A label, as in `Cause: ...`, sets it for less."""
    heading = section = Role.ACCOUNT
    last: Passage | None = None
    introduced = False
    tokens = _markdown().parse(text)
    if len(tokens) == 1 and tokens[0].info.strip() in ("markdown", "md"):
        tokens = _markdown().parse(tokens[0].content)
    for number, token in enumerate(tokens):
        if token.type in ("fence", "code_block"):
            role = last.role if last and _introduces(last) else section
            role = Role.FIX if token.info.strip() in ("diff", "patch") else role
            last = Passage(token.content.strip("\n"), role, number, is_block=True)
            yield last
        elif token.type == "inline" and tokens[number - 1].type == "heading_open":
            title = " ".join(_sentences(token.content))
            heading = section = _role_of_title(without_names(title)) or Role.ACCOUNT
            last, introduced = None, True
            if label := _LABEL.match(title):
                yield from _titled(title[label.end() :], section, number)
        elif token.type == "inline":
            listed = token.level > 1
            role = last.role if last and listed and _leads_list(last, tokens) else section
            for sentence in _sentences(token.content):
                name, rest = _label(sentence, token.content)
                if name:
                    role = _role_of_title(name) or (role if listed else heading)
                    section = section if rest or (listed and role is heading) else role
                last = _sentence(rest, role, number, last, listed and introduced) if rest else None
                if last:
                    yield last
            introduced = introduced if listed else not last or last.text.endswith(":")


def _titled(text: str, role: Role, number: int) -> Iterator[Passage]:
    """What a heading such as `Root cause: an empty cart` says after its label."""
    if text and role in (Role.CAUSE, Role.PLACE):
        yield _sentence(text, role, number, None)


def _introduces(passage: Passage) -> bool:
    return not passage.is_block and (passage.text.endswith(":") or passage.role is Role.CHECK)


def _leads_list(passage: Passage, tokens: Sequence["Token"]) -> bool:
    """A list keeps the role of the sentence that opens it, from one item to the next."""
    is_item = tokens[passage.paragraph].level > 1
    return passage.text.endswith(":") or (is_item and passage.role is Role.FIX)


def _label(sentence: str, source: str) -> tuple[str | None, str]:
    """A sentence's label and what follows it. A short line in bold is all label."""
    bold = source.startswith(f"**{sentence}**") and "`" not in sentence
    label = _LABEL.match(f"{sentence.rstrip('.:')}:" if bold else sentence)
    if not label or len(label[1].split()) > _LONGEST_LABEL:
        return None, sentence
    rest = sentence[label.end() :]
    is_sentence = re.search(r"\b(?:is|are|was|in|at|by|with)\b", label[1])
    if is_sentence or (rest and not _role_of_title(label[1]) and "**" not in source):
        return None, sentence
    return label[1], rest


def _role_of_title(title: str) -> Role | None:
    title = title.lower().strip(" :.?").lstrip("0123456789. ")
    return next((role for role, cue in _TITLES if cue.search(title)), None)


def _sentences(source: str) -> Iterator[str]:
    pieces = range(0, len(source), _LONGEST_PIECE)
    text = _WRAPPED.sub(" ", "".join(_plain(source[at : at + _LONGEST_PIECE]) for at in pieces))
    ends = [found.end() for found in _BREAK.finditer(text) if found["end"]]
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        for at in range(start, end, _LONGEST_PIECE):
            if sentence := text[at : min(end, at + _LONGEST_PIECE)].strip():
                yield sentence


def _plain(source: str) -> str:
    """Inline Markdown less its emphasis and links. Underscores stay, as in `__init__`."""
    if "*" not in source and "](" not in source and "``" not in source:
        return source
    parser, parts = _markdown(), []
    for token in parser.inline.parse(source, parser, {}, []):
        if token.type == "code_inline":
            parts.append(f"`{token.content}`")
        elif token.type.endswith("break"):
            parts.append("\n")
        else:
            parts.append(token.markup if token.markup.startswith("_") else token.content)
    return "".join(parts)


def _sentence(
    text: str, section: Role, paragraph: int, last: Passage | None, in_steps: bool = False
) -> Passage:
    words = CODE.sub("x", text).lower()
    ordered = _OBSERVES.match(text.lower()) or (
        _MAY_OBSERVE.match(words)
        and (section is Role.NEXT_STEPS or not (in_steps or section is Role.FIX))
    )
    goes_on = last and last.role is Role.CHECK and (last.is_block or last.paragraph == paragraph)
    role = section
    if section is Role.CHECK or _OFFERS_CHECK.search(words):
        role = Role.CHECK
    elif ordered:
        role = Role.FIX if _GUARDS.search(words) else Role.CHECK
    elif _PROPOSES.search(words):
        role = Role.FIX
    elif goes_on and _PREDICTS.search(words):
        role = Role.CHECK
    elif _rules_out(words):
        role = Role.RULED_OUT
    elif section is Role.NEXT_STEPS:
        role = Role.FIX
    elif _POINTS_TO_PLACE.search(words):
        role = Role.PLACE
    weight = sum(weight for weight, cue in _WEIGHTS if cue.search(words))
    if not _WORD.search(words) and role is not Role.CAUSE:
        weight = _NO_STATEMENT
    follows_test = last and last.paragraph == paragraph and last.tells_of_test
    if follows_test and weight <= 0 and role is Role.ACCOUNT:
        return Passage(text, role, paragraph, weight=weight - 1, tells_of_test=True)
    tells_of_test = bool(_OF_THE_TEST.match(words))
    return Passage(
        text,
        role,
        paragraph,
        tells_of_test=tells_of_test,
        weight=weight + _SECTION_WEIGHTS.get(role, 0),
    )


def _rules_out(words: str) -> bool:
    denial = _RULES_OUT.search(words)
    return bool(_RETRACTS.search(words) or (denial and not _TURNS.search(words, denial.end())))


def _causes(passages: Sequence[Passage]) -> list[Passage]:
    sentences = [one for one in passages if not one.is_block]
    aside = (Role.CHECK, Role.FIX, Role.RULED_OUT)
    told = [one for one in sentences if one.role not in aside]
    ranked = sorted(told, key=lambda one: -one.weight)
    unopposed = [one for one in ranked if one.weight >= 0]
    if len(told) <= _CAUSE_SENTENCES and _length(told) <= _CAUSE_WORDS:
        # A short answer is all cause, with or without a word that says so.
        stated = unopposed or [one for one in ranked if one.weight > -2]
        if stated:
            return stated
    if not ranked or ranked[0].weight < _STATES_A_CAUSE:
        # Some answers give the cause only as the reason for their fix, and some state it flatly.
        fixes = [one for one in sentences if one.role is Role.FIX and one.weight >= _STATES_A_CAUSE]
        flat = [one for one in unopposed if not one.text.endswith(":")]
        if fixes and not (flat and _length(told) <= _CAUSE_WORDS):
            return [max(fixes, key=lambda one: one.weight)]
        return flat[:_CAUSE_SENTENCES] if _length(unopposed) <= _CAUSE_WORDS else []
    best = ranked[0]
    least = max(_STATES_A_CAUSE, 0.6 * best.weight)
    chosen = [best]
    for one in (*_completing(best, told), *(one for one in ranked if one.weight >= least)):
        if len(chosen) == _CAUSE_SENTENCES:
            break
        if one not in chosen and _length([*chosen, one]) <= _CAUSE_WORDS:
            chosen.append(one)
    return chosen


def _completing(best: Passage, told: Sequence[Passage]) -> Iterator[Passage]:
    """What `This causes...` points back to, and what `The bug is in X` leads on to."""
    at = told.index(best)
    if at and _REFERS_BACK.match(best.text.lower()) and told[at - 1].weight > -2:
        yield told[at - 1]
    for following in told[at + 1 : at + 2]:
        adjoins = following.paragraph == best.paragraph or best.text.endswith(":")
        if following.weight >= 0 and (adjoins or _length([best]) < _CAUSE_WORDS / 4):
            yield following


def _length(sentences: Sequence[Passage]) -> int:
    return sum(len(one.text.split()) for one in sentences)
