"""Classifies a heading or a sentence by its wording: cause, fix, check and so on.

The cues are those of English explanations in general. None names a project or a kind of bug.
"""

import re
from enum import Enum, auto
from typing import TypeVar

from evaluator.answers.markdown import CODE


class Role(Enum):
    """What a passage, or the section that contains it, is for."""

    BODY = auto()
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


EXPLAINING = (Role.BODY, Role.CAUSE, Role.SUMMARY, Role.EVIDENCE)


_Key = TypeVar("_Key")


def _compiled(*cues: tuple[_Key, str]) -> list[tuple[_Key, re.Pattern[str]]]:
    return [(key, re.compile(pattern)) for key, pattern in cues]


# Cues match lower-case text in which `x` replaces code. re.IGNORECASE is far slower.
FAULT = r"(?:cause|problem|issue|bug|reason|culprit|fault|defect|flaw|mistake)s?"
_CHECKING = r"(?:verif(?:y|ied)|confirm(?:ed)?|check(?:ed)?|test(?:ed)?|refuted?|prove)"
_TITLES = _compiled(
    (
        Role.RULED_OUT,
        r"ruled? out|rejected|red herring|not the cause|counter.evidence|alternative|considered"
        r"|assumption|\bwhy not|(?:\bnot |n['’]t |\bun)chang|\bi did(?: not|n['’]t)"
        r"|out of scope|^other (?:approach|option)|follow.?ups?$|^future",
    ),
    (
        Role.CHECK,
        rf"^(?:suggested |quick )?(?:verification|confirmation)(?: steps?)?$|验证"
        rf"|^(?:how (?:to|you can) |(?:steps? )?to |quick |suggested ){_CHECKING}\b"
        r"|^(?:verify|confirm|check)(?: it| this)?$",
    ),
    (Role.NEXT_STEPS, r"next steps?|debugging|what to (?:do|try)|things to"),
    (Role.NARRATION, r"^what i (?:checked|tried|looked)|^(?:testing|tests|test plan|validation)$"),
    (Role.EVIDENCE, r"^(?:\w+ )?evidence$|^investigation$|^证据"),
    (Role.FIX, r"\bfix.* locations?\b|\blocations? .*\bfix|^where to (?:fix|change)"),
    (Role.PLACE, r"\blocations?\b|^where\b|^(?:culprit|file|function|faulty \w+)s?$|位置"),
    (Role.CAUSE, r"\bcauses?\b|^what.* wrong|hypothesis|原因|根因"),
    (Role.CAUSE, r"^why(?:$|.* (?:fail|happen|crash|break|broke|occur))"),
    (Role.FIX, r"\bfix|solution|resolution|recommend|suggest|remed|workaround|\bpatch|修复"),
    (Role.FIX, r"\bcorrect(?:ed|ion)|\bchange[sd]?\b|\bmodif|\bto address|^why\b"),
    (Role.SUMMARY, rf"^(?:the )?(?:\w+ )?{FAULT}(?: identifi\w+)?$|^what.* happen"),
    (Role.SUMMARY, r"conclusion|summary|^(?:diagnosis|findings?)$|tl;?dr|verdict"),
)
_PLACE_WORDS = re.compile(r"\b(?:x|in|at|of|and|or|the|lines?|l\d+|file|method|function|class)\b")
_RULES_OUT = re.compile(
    rf"(?:\bnot|n['’]t) (?:to )?(?:be )?(?:the|a|an|at) (?:\w+ )?{FAULT}\b|\bnot to blame"
    rf"|\b{FAULT} (?:is|does)(?: not|n['’]t)\b|\bruled? out|red herring|\bunrelated to"
    r"|\b(?:is|are|looks?|seems?|works?) (?:fine|innocent)\b"
)
_REJECTS = re.compile(
    r"\b(?:at first|initially),? i\b|\bi (?:first|initially) (?:suspect|thought|assum|consider)"
    r"|^(?:(?:i|we) (?:\w+ )?)?(?:considered|rejected(?! \w+s\b)|assumed|avoided"
    r"|did(?: not|n['’]t))\b"
    r"|\bi(?:['’]ve)? left |^left (?:x|the)\b|\bmy (?:first|initial) \w+ was"
    r"|^it (?:might|may) (?:look|seem)"
    r"|\bno (?:\w+ )?changes? (?:\w+ )?(?:needed|required|to x)|n['’]t need (?:any |to )?chang"
    # What could have been done, and why it was not.
    r"|^(?:(?:i|we|you|one) could|one (?:option|approach|alternative)|\w+ing .* would)\b.*, but\b"
    r"|^x (?:(?:is|was|remains) (?:left )?un(?:chang|touch)ed|needs no)"
    r"|\bi (?:rejected|ruled)\b|^(?:an(?:other)? alternative|alternatively|another option)\b"
    r"|\b(?:chang|modify|patch|fix)ing .* was rejected\b"
)
REJECTS_THE_LAST = re.compile(r"(?:(?:this|that) (?:is|was) |i )?ruled (?:\w+ )?out(?:\W*$|,| b)")
"""The sentence before this one was only a guess."""
_EDITED = (
    r"(?:fixed|changed|updated|added|removed|replaced|modified|patched|adjusted|moved|made|rewrote"
    r"|reworked|guarded|implemented|corrected|applied)"
)
_I = r"^(?:\w+,? |(?:after|rather than|instead of) [^,]+, )?"
_I_DID = rf"{_I}(?:i|we)(?:['’]ve| have)? (?:(?:also|then|first|\w+ly) )?"
# The assistant speaks of its own work, or of how that ended.
_NARRATES = re.compile(
    rf"{_I_DID}(?:\w+ed|read|ran|took|went|dug|began|found)\b"
    rf"|{_I}i(?:['’]ll| will) (?:now )?(?:examine|inspect|investigate|review)\b"
    rf"|{_I}i (?:(?:now )?have the|could(?: not|n['’]t) run)\b"
    r"|^if you (?:want|like)|^(?:done|fixed|found it|perfect|great)\W*$"
    r"|^the \w+ (?:is|has been) (?:now )?(?:fixed|resolved)\W*$"
    r"|^(?:\w+\W+){0,3}tests? (?:now |all |still )?(?:pass(?:es|ed)?|(?:were )?not run)(?: now)?"
    r"(?:[.!]| \(|$)"
)
_FINDS = re.compile(
    rf"\b(?:found(?! (?:and|it|the (?:root )?{FAULT}[.!]))|fails? because|noticed|discovered"
    rf"|\w+ed that|{FAULT} (?:is|was)|traced .* to (?:\w+ )?x|(?:and|but) x \w+s)\b"
    r"|[:;—] (?:\S+ ){3}"
)
_POINTS_TO_PLACE = re.compile(rf"\b{FAULT} (?:is|lies) in(?: the| this| these)?(?: \w+)?:$")
_CONTRASTS = re.compile(r"\b(?:but|rather|instead|however)\b|[;:—]")
_OFFERS_CHECK = re.compile(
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
_OBSERVES = re.compile(
    rf"{_YOU}(?:(?:print|log|(?:re-?)?run|dump|watch)(?: (?!is\b|was\b|fails?\b|of\b)|\()"
    r"|write .* to (?:stderr|stdout|the (?:log|console))"
    r"|(?:add|set|put|insert|place) (?:an? )?(?:\w+ )?`?(?:breakpoint|assert|print|log|console\.)"
    r"|(?:printing|logging|running) .* (?:should|will|would) )"
    r"|^try (?:printing|logging|running)"
)
# The same verbs list what the code does, step by step, and what a fix should do.
_MAY_OBSERVE = re.compile(
    rf"{_YOU}(?:assert|check|inspect|verify|confirm|look at) (?!is\b|fails?\b)"
)
_GUARDS = re.compile(r"\bbefore (?:us|access|call|read|index|dereferenc)ing\b")
_PREDICTS = re.compile(r"^(?:if|otherwise|then|expect)\b|\b(?:should|will|would|expect)\b")
_NAMES_FIX = re.compile(
    r"\bto (?:fix|resolve|address|correct|solve|avoid|prevent|remedy|rectify) (?:this|it|that"
    r"|the)\b"
    rf"|{_I_DID}{_EDITED}\b|^{_EDITED} (?:x|it|the|this|an?|by|in)\b"
    r"|\b(?:the|a|this|possible|potential|suggested|proposed) (?:fix|solution)\b"
    r"|^with this (?:change|patch)|^\w+ing .* (?:fixes|resolves|solves) (?:it|this|the)\b"
)
# Before any cause is given, "`f` now returns null" may be the cause itself.
_NOW_DOES = re.compile(r"(?:x|it|they|the \w+) now\b")
_PROPOSES = re.compile(
    r"\b(?:should|must|needs? to|has to|can|could) be (?:fixed|modified|updated|changed"
    r"|adjusted|added|corrected|replaced|reviewed|implemented)"
    r"|\b(?:we|you|i) (?:\w+ )?(?:need to|should|must|suggest|recommend)\b"
    r"|^i(?: would|['’]d) (?!say|guess|bet|susp)"
    r"|\b(?:corrected|fixed|updated|modified) (?:version|code)\b|\b(?:would|will|should) (?:fix"
    r"|resolve)\b"
    r"|^(?:fix|add|change|replace|modify|update|use|ensure|make sure|guard|wrap|consider|remove"
    r"|implement|adjust|review|by \w+ing)\b(?! (?:of|is|was)\b)"
)
NO_STATEMENT = -6
_WORD = re.compile(r"[^\W\d_]{2}")
ABOUT_THE_TEST = re.compile(
    r"^(?:(?!to |the )\w+[,:]? ){0,4}?(?:the|this) (?:failing |failed |unit )?(?:x )?test\b"
    r"(?!.*\b(?:because|due to)\b)"
)
ANNOUNCES_CAUSE = re.compile(
    rf"\b(?:root|underlying|real|actual|likely|main|primary) {FAULT}\b|原因|根因"
    r"|\b(?:is|be) (?:\w+ly )?(?:the|what) (?:cause|reason|culprit)"
    rf"|\b(?:the|this) (?:\w+ )?{FAULT}(?: (?:of|for|with|here)(?: \w+){{0,3}})? (?:\w+ly )?"
    r"(?:is|was|lies|arises|stems|occurs|comes|originates|seems|appears|m\w+ be|could be)\b"
)
_WEIGHTS = _compiled(
    (3, ANNOUNCES_CAUSE.pattern),
    # It gives a reason.
    (
        2,
        r"\b(?:because|due to|caused by|(?:stem|result|arise)s? from|a result of|why)\b"
        r"|因为|由于",
    ),
    # It finds fault with what the code does.
    (
        2.5,
        r"(?:\bnot|n['’]t|\bfail(?:s|ed|ing)? to) (?:be |being )?(?:\w+ly )?"
        r"(?:handl|check|account|consider|validat|guard|support|updat|initiali|await|tak"
        r"|preserv|convert|set\b|reset|clos|releas)"
        r"|(?:\bnot|n['’]t) (?:be |being )?(?:correctly|properly)\b"
        r"|\b(?:is|are|be) (?:incorrect|wrong|flawed|faulty)\b"
        r"|\b(?:incorrectly|wrongly|improperly|mistakenly|erroneously|mishandl\w+|never"
        r"|assum(?:es|ing)"
        r"|forg[eo]ts?|lacks?|missing|ignores|without (?:an? |any )?(?:\w+ )?(?:check|guard"
        r"|\w+ing\b))",
    ),
    (
        1,
        r"\b(?:instead of|rather than|even though|incorrect|wrong|however|but)\b|\bnot\b|n['’]t",
    ),
    # It leads to the failure.
    (
        1.5,
        r"\b(?:caus(?:es|ing)|lead(?:s|ing)? to|result(?:s|ing) in|therefore|hence)\b"
        r"|, so\b|导致",
    ),
    # It draws a conclusion.
    (1, r"\b(?:seems|appears|possible|likely|suggests|indicates|implies|means) that\b"),
    # It describes what the test does, or what was seen.
    (-2, ABOUT_THE_TEST.pattern),
    (-1.5, r"\b(?:expect(?:s|ed)|assert\w*|error message|stack trace|traceback)\b"),
    (-1.5, r"\boccurred (?:at|in|on) line\b"),
    # It leads up to the cause, or gives up on it.
    (
        NO_STATEMENT,
        r"\?$|^(?:here(?: is| are|['’]s)|let['’]?s|let (?:me|us)|i(?:['’]ll| will))\b"
        r"|\b(?:unclear|(?:difficult|hard|impossible|unable|not possible) to (?:say|tell"
        r"|determine|pinpoint|identify|provide|diagnose))"
        r"|\b(?:i|we) (?:cannot|can['’]t|could not|(?:have|was|am) not)\b|\bapolog"
        r"|\b(?:as follows|the following(?: \w+){0,3}|i(?:['’]ll| will) .*):$"
        r"|^(?:title|please|sure|certainly|okay|thanks?|(?:i )?hope|good luck|feel free)\b"
        r"|\b(?:further|more) (?:information|investigation|analysis|context)\b"
        r"|\bto (?:\w+ )?(?:understand|determine|identify|investigate|diagnose|find"
        r"|pinpoint) (?:the (?:\w+ )?(?:cause|issue|problem|bug)|why)",
    ),
)
_CONTINUES = re.compile(
    r"(?:this|that|it) (?:would|could|was|also|keeps|preserves|ensures|makes|way)\b"
)


def words_of(text: str) -> str:
    """A sentence in lower case with `x` in place of code, which is what the cues match.

    >>> words_of("It calls `Cart.total`.")
    'it calls x.'
    """
    return CODE.sub("x", text).lower()


def names_only_places(words: str) -> bool:
    return len(words) < 80 and not _WORD.search(_PLACE_WORDS.sub("", words))


def role_of_title(title: str) -> Role | None:
    title = re.sub(r"^[\W\d]+", "", title.lower()).rstrip(" :.?")
    return next((role for role, cue in _TITLES if cue.search(title)), None)


def role_of_sentence(
    text: str,
    words: str,
    section: Role,
    previous: Role | None,
    *,
    in_steps: bool,
    opens_section: bool,
    is_explained: bool,
) -> Role:
    """A sentence has the role of its section, unless its wording shows another.

    `in_steps`: it is in a list that a sentence leads into, such as of what the code does.
    `is_explained`: an earlier sentence gave a cause, or said that the bug was fixed.
    """
    if section in (Role.CHECK, Role.RULED_OUT):
        return section
    if _OFFERS_CHECK.search(words):
        return Role.CHECK
    if _REJECTS.search(words):
        return Role.RULED_OUT
    if _NAMES_FIX.search(words) and not _OBSERVES.match(text.lower()):
        return Role.FIX
    if _NARRATES.match(words) and not _FINDS.search(words) and section is not Role.FIX:
        return Role.NARRATION
    # "Check constraints lose their flag" is no instruction, as the first words under "Root cause".
    is_stated = section is Role.CAUSE and opens_section
    may_instruct = section is Role.NEXT_STEPS or not (in_steps or section is Role.FIX)
    is_instruction = _OBSERVES.match(text.lower()) or (may_instruct and _MAY_OBSERVE.match(words))
    if is_instruction and not is_stated:
        return Role.FIX if _GUARDS.search(words) else Role.CHECK
    tells_of_change = is_explained and section is not Role.CAUSE and _NOW_DOES.match(words)
    if tells_of_change or (_PROPOSES.search(words) and not is_stated):
        return Role.FIX
    if previous is Role.CHECK and _PREDICTS.search(words):
        return Role.CHECK
    if previous in (Role.FIX, Role.RULED_OUT) and _CONTINUES.match(words):
        return previous
    if (denial := _RULES_OUT.search(words)) and not _CONTRASTS.search(words, denial.end()):
        return Role.RULED_OUT
    if section in (Role.FIX, Role.NEXT_STEPS):
        return Role.FIX
    is_place = section is Role.CAUSE and names_only_places(words)
    return Role.PLACE if is_place or _POINTS_TO_PLACE.search(words) else section


def weigh(words: str) -> float:
    """How much a sentence reads like the statement of a cause."""
    if names_only_places(words):
        return NO_STATEMENT
    return sum(weight for weight, cue in _WEIGHTS if cue.search(words))
