"""Takes an answer in prose or Markdown apart: what states the cause, checks it, or fixes it.

Headings, labels and lists say what a passage is for. Wording decides only what they leave open.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from evaluator.answers.markdown import CODE, LONGEST_SENTENCE, blocks, plain, sentences

_CAUSE_WORDS = 80
"""Without its names, a cause ends within the 128 tokens that the embedding model reads."""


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
    NARRATION = auto()
    """What the assistant did to find out, as in "I read the logs"."""


class Form(Enum):
    SENTENCE = auto()
    HEADING = auto()
    QUOTE = auto()
    CODE = auto()


@dataclass(frozen=True, slots=True)
class Passage:
    """A sentence or a heading, with its code spans in backticks, or a block of code."""

    text: str
    role: Role
    paragraph: int
    form: Form = Form.SENTENCE
    tells_of_test: bool = False
    weight: float = 0
    """How much it reads like the statement of a cause."""

    @property
    def is_block(self) -> bool:
        return self.form is Form.CODE


@dataclass(frozen=True, slots=True)
class Prose:
    passages: Sequence[Passage]
    causes: Sequence[Passage]

    @property
    def cause(self) -> str | None:
        return " ".join(one.text for one in self.causes) or None

    @property
    def check(self) -> str | None:
        steps = [p for p in self.passages if p.role is Role.CHECK and p.form is not Form.HEADING]
        return "\n".join(f"```\n{s.text}\n```" if s.is_block else s.text for s in steps) or None


def _cue(pattern: str) -> re.Pattern[str]:
    """Cues are sought in lower case, where `x` stands for code: ignoring case is far slower."""
    return re.compile(pattern)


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
    (
        Role.RULED_OUT,
        _cue(
            r"ruled? out|rejected|red herring|not the cause|counter.evidence|alternative|considered"
            r"|assumption|\bwhy not|(?:\bnot |n['’]t |\bun)chang|out of scope"
        ),
    ),
    (
        Role.CHECK,
        _cue(
            rf"^(?:suggested |quick )?(?:verification|confirmation)(?: steps?)?$|验证"
            rf"|^(?:how (?:to|you can) |(?:steps? )?to |quick |suggested ){_CHECKING}\b"
            r"|^(?:verify|confirm|check)(?: it| this)?$"
        ),
    ),
    (Role.NEXT_STEPS, _cue(r"next steps?|debugging|what to (?:do|try)|things to")),
    (Role.NARRATION, _cue(r"^what i (?:checked|tried|looked)|^(?:testing|tests|validation)$")),
    (Role.EVIDENCE, _cue(r"^(?:\w+ )?evidence$|^证据")),
    (Role.PLACE, _cue(r"\blocations?\b|^where\b|^(?:culprit|file|function|faulty \w+)s?$|位置")),
    (Role.CAUSE, _cue(r"\bcauses?\b|^what.* wrong|hypothesis|原因|根因")),
    (Role.CAUSE, _cue(r"^why(?:$|.* (?:fail|happen|crash|break|broke|occur))")),
    (Role.FIX, _cue(r"\bfix|solution|resolution|recommend|suggest|remed|workaround|\bpatch|修复")),
    (Role.FIX, _cue(r"\bcorrect(?:ed|ion)|\bchange[sd]?\b|\bmodif|\bto address|^why\b")),
    (Role.SUMMARY, _cue(rf"^(?:the )?(?:\w+ )?{_FAULT}(?: identifi\w+)?$|^what.* happen")),
    (Role.SUMMARY, _cue(r"conclusion|summary|^diagnosis$|tl;?dr|verdict")),
)
_LABEL = re.compile(
    r"(?:\d+\. |[^\w\s`\"'(]+ )?(?!(?:This|That|It|I|We) )"
    r"(?P<name>[^\W\d_][\w'’/&;-]*(?: [\w'’/&-]+){0,4}?)(?: \([\w ]+\))?"
    r"(?P<mark> ?:(?:\s+|$)|：| [-–—] |\.?[ \t]*(?:\n|$))"
)
_IN_A_SENTENCE = re.compile(r"\b(?:is|are|was|in|at|by|with)\b|[a-z][A-Z]|_")
_BOLD_START = re.compile(r"(\*\*|__)([^*_`\n]+?)([.:]?)\1(:?)")
_PLACE_WORDS = re.compile(r"\b(?:x|in|at|of|and|or|the|lines?|l\d+|file|method|function|class)\b")
_PASTED_CODE = re.compile(r"[\w.\[\]]+ [-+*/|]?= [^`]*[^`.,]|\w+(?:Error|Exception): [^`]+")

_RULES_OUT = _cue(
    rf"(?:\bnot|n['’]t) (?:to )?(?:be )?(?:the|a|an|at) (?:\w+ )?{_FAULT}\b|\bnot to blame"
    rf"|\b{_FAULT} (?:is|does)(?: not|n['’]t)\b|\bruled? out|red herring|\bunrelated to"
    r"|\b(?:is|are|looks?|seems?|works?) (?:fine|innocent)\b"
)
_REJECTS = _cue(
    r"\b(?:at first|initially),? i\b|\bi (?:first|initially) (?:suspect|thought|assum|consider)"
    r"|^(?:(?:i|we) (?:\w+ )?)?(?:considered|rejected|assumed|avoided|left|did(?: not|n['’]t))\b"
    r"|\bi (?:rejected|ruled)\b|^(?:an(?:other)? alternative|alternatively|another option)\b"
    r"|\b(?:chang|modify|patch|fix)ing .* was rejected\b"
)
_EDITED = (
    r"(?:fixed|changed|updated|added|removed|replaced|modified|patched|adjusted|moved|made|rewrote)"
)
_I_DID = r"^(?:\w+,? )?(?:i|we)(?:['’]ve| have)? (?:(?:also|then|first|\w+ly) )?"
_NARRATES = _cue(rf"{_I_DID}(?:\w+ed|read|ran|took|went|dug|began)\b")
_FINDS = _cue(
    rf"\b(?:found|because|noticed|discovered|\w+ed that|{_FAULT} (?:is|was)|traced .* to)\b|[:;—] "
)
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
    rf"|{_I_DID}{_EDITED}\b|^{_EDITED} (?:x|it|the|this|an?|by|in)\b"
    r"|\b(?:the|a|this|possible|potential|suggested|proposed) (?:fix|solution)\b"
    r"|\b(?:should|must|needs? to|has to|can|could) be (?:fixed|modified|updated|changed"
    r"|adjusted|added|corrected|replaced|reviewed|implemented)"
    r"|\b(?:we|you|i) (?:\w+ )?(?:need to|should|must|suggest|recommend)\b"
    r"|^i(?: would|['’]d) (?!say|guess|bet|susp)"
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
_SECTION_WEIGHTS = {Role.SUMMARY: 1.5, Role.EVIDENCE: -2}
_STATES_A_CAUSE = 1.5
_GOES_ON = _cue(r"(?:this|that|it) (?:would|could|was|also|keeps|preserves|ensures|makes|way)\b")
_EXPLAINING = (Role.ACCOUNT, Role.CAUSE, Role.SUMMARY, Role.EVIDENCE)


@lru_cache(maxsize=4)  # The cause and the hedges of an answer are read one after the other.
def read_prose(text: str) -> Prose:
    """Find the parts of an answer.

    >>> prose = read_prose("The test adds one. It fails because `items` is empty. Print `items`.")
    >>> prose.cause, prose.check
    ('It fails because `items` is empty.', 'Print `items`.')
    """
    passages = _Outline(text).passages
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

    return _ONE_PLACE.sub("X", CODE.sub(stand_in, text[:LONGEST_SENTENCE]))


class _Outline:
    """Gives each passage the role of the heading, label or list that it stands under."""

    def __init__(self, text: str) -> None:
        self.passages: list[Passage] = []
        self._headings: list[tuple[str, Role]] = []
        self._role = Role.ACCOUNT
        self._paragraph = 0
        self._in_steps = False
        self._columns: list[Role | None] = []
        outer_roles: list[Role] = []
        quote_depth = 0
        tokens = blocks(text)
        tags = [token.tag for token in tokens if token.type == "heading_open"]
        # A title above all the other headings, such as "Fix notes", says nothing of their roles.
        self._title_tag = tags[0] if tags[1:] and tags[0] < min(tags[1:]) else None
        for at, token in enumerate(tokens):
            self._paragraph = at
            match token.type:
                case "bullet_list_open" | "ordered_list_open":
                    outer_roles.append(self._role)
                    self._in_steps = not self.passages or self._introduced() is not None
                    self._role = self._introduced() or self._role
                case "list_item_open":
                    outer_roles.append(self._role)
                case "bullet_list_close" | "ordered_list_close" | "list_item_close":
                    self._role = outer_roles.pop()
                    self._in_steps &= bool(outer_roles)
                case "blockquote_open" | "blockquote_close":
                    quote_depth += token.nesting
                case "fence" | "code_block":
                    self._add_code(token.content, token.info.strip())
                case "tr_open":
                    end = next(i for i in range(at, len(tokens)) if tokens[i].type == "tr_close")
                    cells = [plain(cell.content) for cell in tokens[at + 2 : end : 3]]
                    self._add_row(cells, is_header=tokens[at - 1].type == "thead_open")
                case "heading_open":
                    self._add_heading(tokens[at + 1].content, token.tag)
                case "paragraph_open":
                    form = Form.QUOTE if quote_depth else Form.SENTENCE
                    self._add_paragraph(tokens[at + 1].content, form, listed=bool(outer_roles))

    def _introduced(self) -> Role | None:
        """The role of a sentence that leads into a list or a block of code."""
        last = self.passages[-1] if self.passages else None
        leads = last and not last.is_block and (last.text.endswith(":") or last.role is Role.CHECK)
        return last.role if last and leads else None

    def _add_code(self, code: str, language: str = "") -> None:
        role = self._introduced() or self._role
        if language in ("diff", "patch") and role is not Role.RULED_OUT:
            role = Role.FIX
        self.passages.append(Passage(code.strip("\n"), role, self._paragraph, Form.CODE))

    def _add_heading(self, source: str, tag: str) -> None:
        title = " ".join(plain(source[:LONGEST_SENTENCE]).split())
        self._headings = [above for above in self._headings if above[0] < tag]
        label = _LABEL.match(title)
        named = _role_of_title(label["name"]) if label else None
        self._role = _within(self._section, named or _role_of_title(CODE.sub("x", title)))
        if tag != self._title_tag or named is Role.CAUSE:
            self._headings.append((tag, self._role))
        rest = title[label.end() :] if label and named else title
        self.passages.append(Passage(rest, self._role, self._paragraph, Form.HEADING))

    @property
    def _section(self) -> Role:
        return self._headings[-1][1] if self._headings else Role.ACCOUNT

    def _add_row(self, cells: list[str], *, is_header: bool) -> None:
        """A cell has the role of its row's title, or else of its column's."""
        titles = [not cell or (_LABEL.fullmatch(cell) and cell[-1] != ".") for cell in cells]
        roles = [
            _role_of_title(c) if title else None for c, title in zip(cells, titles, strict=True)
        ]
        if is_header:
            self._columns = roles if all(titles) else [None] * len(cells)
            if all(titles):
                return
        for cell, column in list(zip(cells, self._columns, strict=False))[bool(roles[0]) :]:
            self._add_sentences(cell, _within(self._role, roles[0] or column), Form.SENTENCE)

    def _add_paragraph(self, source: str, form: Form, *, listed: bool) -> None:
        role = self._role
        for label, text, is_code in _parts(source):
            if is_code:
                self._add_code(text)
                continue
            if label:
                named = _role_of_title(label)
                role = _within(self._role if listed else self._section, named)
                form = Form.SENTENCE if named else form
                # A label that stands alone is a heading. Any other ends with its paragraph or item.
                if not text or listed or role is Role.CAUSE:
                    self._role = role
                elif role is not Role.PLACE:
                    self._role = self._section
                if not text:
                    self.passages.append(Passage("", role, self._paragraph, Form.HEADING))
            self._add_sentences(text, role, form)
            if role is Role.PLACE:
                role = self._role

    def _add_sentences(self, text: str, role: Role, form: Form) -> None:
        for sentence in sentences(text):
            label = _LABEL.match(sentence)
            if label and ":" in label["mark"] and (named := _named_role(label["name"])):
                role, sentence = _within(role, named), sentence[label.end() :]
            if sentence:
                self.passages.append(self._sentence(sentence, role, form))

    def _sentence(self, text: str, section: Role, form: Form) -> Passage:
        words = CODE.sub("x", text).lower()
        last = self.passages[-1] if self.passages else None
        if last and not (last.paragraph == self._paragraph or last.is_block):
            last = None
        role = _role_of_sentence(text, words, section, last and last.role, self._in_steps)
        if role not in _EXPLAINING and role is not Role.FIX:
            return Passage(text, role, self._paragraph, form)
        weight = sum(weight for weight, cue in _WEIGHTS if cue.search(words))
        follows_test = bool(last and last.tells_of_test and weight <= 0)
        tells_of_test = follows_test or bool(_OF_THE_TEST.match(words))
        weight += _SECTION_WEIGHTS.get(role, 0) - follows_test
        return Passage(text, role, self._paragraph, form, tells_of_test, weight)


def _parts(source: str) -> Iterator[tuple[str | None, str, bool]]:
    """A paragraph's parts, each with its label and whether it is pasted code.

    A line break is only wrapping, except before a label and around a line of code or places.
    """
    label: str | None = None
    lines: list[str] = []
    bold = {found[2] for line in source.split("\n") if (found := _BOLD_START.match(line.strip()))}
    source = _BOLD_START.sub(_as_label, source, count=1) if bold else source
    rows = [row.strip() for row in plain(source).split("\n")]
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        unwrapped = not following[:1].islower()
        begins = not lines or lines[-1].endswith((".", ":", "?", "!"))
        found = _LABEL.match(row[:LONGEST_SENTENCE])
        if found and _is_label(found, found["name"] in bold, begins, unwrapped):
            if label or lines:
                yield label, " ".join(lines), False
            label, lines, row, begins = found["name"], [], row[found.end() :], True
        is_code = bool(lines and begins and unwrapped and _PASTED_CODE.fullmatch(row))
        if is_code:
            yield label, " ".join(lines), False
            yield None, row, True
            label, lines = None, []
        elif row:
            lines.append(row)
        is_place = len(lines) == 1 and following and _is_line_of_places(row)
        if not is_code and (not row or (is_place and unwrapped)):
            yield label, " ".join(lines), False
            label, lines = None, []
    yield label, " ".join(lines), False


def _as_label(bold: re.Match[str]) -> str:
    """`**Root cause.** It is...` is a label, though it has no colon."""
    is_title = bold.start() == 0 and bold[3] == "." and len(bold[2].split()) < 3
    return f"**{bold[2]}:**" if is_title and _named_role(bold[2]) else bold[0]


def _is_label(found: re.Match[str], is_bold: bool, begins: bool, unwrapped: bool) -> bool:
    """Whether a line's first words are a title, and not part of a sentence."""
    name, mark = found["name"], found["mark"].strip()
    if mark == "." or _IN_A_SENTENCE.search(name) or not (begins or name[0].isupper()):
        return False
    if is_bold:
        return mark == ":" or (begins and unwrapped) or bool(mark and _role_of_title(name))
    if mark in (":", "："):
        return bool(_role_of_title(name)) or (begins and name.istitle())
    return begins and unwrapped and len(name.split()) < 3 and bool(_role_of_title(name))


def _is_line_of_places(line: str) -> bool:
    words = CODE.sub("x", line[:LONGEST_SENTENCE]).lower()
    return bool(re.search(r"[x\d)]$", words)) and _names_only_places(words)


def _names_only_places(words: str) -> bool:
    return len(words) < _CAUSE_WORDS and not _WORD.search(_PLACE_WORDS.sub("", words))


def _named_role(label: str) -> Role | None:
    return None if _IN_A_SENTENCE.search(label) else _role_of_title(label)


def _role_of_title(title: str) -> Role | None:
    title = re.sub(r"^[\W\d]+", "", title.lower()).rstrip(" :.?")
    return next((role for role, cue in _TITLES if cue.search(title)), None)


def _within(outer: Role, inner: Role | None) -> Role:
    """The role of a titled part of a section. The "File" of a fix is still the fix."""
    if outer is Role.RULED_OUT and inner is not Role.CAUSE:
        return outer
    kept = {Role.FIX: (Role.PLACE, Role.SUMMARY), Role.CAUSE: (Role.SUMMARY,)}.get(outer, ())
    return outer if inner is None or inner in kept else inner


def _role_of_sentence(
    text: str, words: str, section: Role, previous: Role | None, in_steps: bool
) -> Role:
    if section in (Role.CHECK, Role.RULED_OUT):
        return section
    if _OFFERS_CHECK.search(words):
        return Role.CHECK
    if _REJECTS.search(words):
        return Role.RULED_OUT
    may_order = section is Role.NEXT_STEPS or not (in_steps or section is Role.FIX)
    if _OBSERVES.match(text.lower()) or (may_order and _MAY_OBSERVE.match(words)):
        return Role.FIX if _GUARDS.search(words) else Role.CHECK
    if _PROPOSES.search(words):
        return Role.FIX
    if previous is Role.CHECK and _PREDICTS.search(words):
        return Role.CHECK
    if previous in (Role.FIX, Role.RULED_OUT) and _GOES_ON.match(words):
        return previous
    if (denial := _RULES_OUT.search(words)) and not _TURNS.search(words, denial.end()):
        return Role.RULED_OUT
    if section in (Role.FIX, Role.NEXT_STEPS):
        return Role.FIX
    if _NARRATES.match(words) and not _FINDS.search(words):
        return Role.NARRATION
    is_place = section is not Role.EVIDENCE and _names_only_places(words)
    return Role.PLACE if is_place or _POINTS_TO_PLACE.search(words) else section


def _causes(passages: Sequence[Passage]) -> list[Passage]:
    """The opening of the section on the cause, or else of the passage that best states one."""
    for form in (Form.SENTENCE, Form.QUOTE, Form.HEADING):
        stated = [one for one in passages if one.role is Role.CAUSE and _may_state(one, form)]
        if stated:
            return _opening(passages, stated[0])
    told = [one for one in passages if _may_state(one, Form.SENTENCE)]
    quoted = [one for one in passages if _may_state(one, Form.QUOTE)]
    for candidates in (told, quoted):
        best = max(candidates, key=lambda one: one.weight, default=None)
        if best and best.weight >= _STATES_A_CAUSE:
            return _opening(passages, _start_of(best, candidates, passages))
    # Some answers state the cause flatly, and some give it only as the reason for their fix.
    flat = [one for one in told or quoted if one.weight >= 0 and not one.text.endswith(":")]
    fixes = [one for one in passages if one.role is Role.FIX and one.weight >= _STATES_A_CAUSE]
    if fixes and not (flat and _length(told) <= _CAUSE_WORDS):
        return [max(fixes, key=lambda one: one.weight)]
    if _length(told) <= _CAUSE_WORDS:
        flat = flat or [one for one in told if one.weight > -2 and not one.tells_of_test]
    return _opening(passages, flat[0]) if flat and _length(flat) <= _CAUSE_WORDS else []


def _may_state(passage: Passage, form: Form) -> bool:
    is_statement = passage.weight > _NO_STATEMENT / 2 and bool(passage.text)
    return passage.form is form and passage.role in _EXPLAINING and is_statement


def _start_of(best: Passage, told: Sequence[Passage], passages: Sequence[Passage]) -> Passage:
    """The earliest sentence that leads up to the best one with no other subject between."""
    strong = (one for one in told if one.weight >= _STATES_A_CAUSE)
    start = anchor = next(one for one in strong if one.paragraph == best.paragraph)
    length = _length([anchor])
    for earlier in reversed(passages[: passages.index(anchor)]):
        if earlier.is_block or earlier.role is Role.PLACE:
            continue
        length += _length([earlier])
        is_aside = earlier.tells_of_test or earlier.role is not anchor.role
        if is_aside or length > _CAUSE_WORDS or not _may_state(earlier, anchor.form):
            break
        start = earlier
    return start


def _opening(passages: Sequence[Passage], start: Passage) -> list[Passage]:
    """Whole sentences from `start` on, until the subject changes or the cause is long enough."""
    chosen = [start]
    for one in passages[passages.index(start) + 1 :]:
        if one.is_block or one.form is Form.QUOTE is not start.form:
            continue
        if one.role in (Role.PLACE, Role.RULED_OUT, Role.NARRATION):
            continue
        turns_to_test = one.tells_of_test and one.paragraph != chosen[-1].paragraph
        if one.role is not start.role or turns_to_test or one.form is Form.HEADING:
            break
        if _length([*chosen, one]) > _CAUSE_WORDS:
            break
        if _may_state(one, start.form):
            chosen.append(one)
    while chosen[1:] and chosen[-1].text.endswith(":"):
        chosen.pop()
    return chosen


def _length(passages: Sequence[Passage]) -> int:
    """In words. A span of code is one."""
    return sum(len(re.sub("`[^`]+`", "x", one.text).split()) for one in passages)
