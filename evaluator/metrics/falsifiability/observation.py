"""What ties a step to its crash, and the level that an observation earns.

A function, file or line is only where to look: "check `handler`" is weak. A string ties only when
it looks something up, as in `os.environ["DB_URL"]`. The step's own variables tie only if their
value came from the crash. In prose, an everyday word ties only where it is used as a name. A change
to the program is a fix, unless the step goes on to look for its effect.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from evaluator.answers.index import Line

NOTHING, UNTIED, OBSERVES, REFUTES = 0.0, 1 / 3, 2 / 3, 1.0


@dataclass(frozen=True, slots=True, order=True)
class StepScore:
    score: float
    reason: str = field(compare=False)


NO_ACTION = StepScore(NOTHING, "nothing that can be run or observed")
ECHO = StepScore(NOTHING, "describes a verification step without giving one")
NOT_TIED = StepScore(UNTIED, "names no value or place of this crash")
NOT_IN_TRACE = StepScore(UNTIED, "names nothing in the trace, and the sample has no sources")
CANNOT_FAIL = StepScore(UNTIED, "an assertion that cannot fail")
FIX = StepScore(UNTIED, "changes the program instead of checking it")
UNOBSERVED = StepScore(UNTIED, "runs code but observes nothing")
QUOTED = StepScore(UNTIED, "only quotes the sample")
VAGUE = StepScore(UNTIED, "does not say what to observe")


def observes(names: list[str]) -> StepScore:
    return StepScore(OBSERVES, f"observes {names[0]}") if names else NOT_TIED


def asserts(names: list[str]) -> StepScore:
    return StepScore(REFUTES, f"asserts on {names[0]}") if names else NOT_TIED


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BUILT_IN = words("""
    print len type repr str int float bool dict list set isinstance hasattr getattr all any sum min
    max range open object self cls this True False None true false null undefined os sys json logger
    logging log pdb pytest environ getenv console JSON stringify Object Array String Math Promise
    require module exports process env System out err println Integer Thread toString length assert
    expect new const let return function Node node Node.js js python py java console.log e.g i.e
""")
# Names of variables that any advice uses as everyday words.
_EVERYDAY = words("""
    error code line file test method value argument variable version config message app service
    server client main index data input output result args field key name id item string number
    size count state status context path user request response database thread time run call check
    add get put read write load start end handle
""")
GRAMMAR = words("""
    a an the it its this that these those there here each every some any all both no not nothing
    something anything everything one two i we you they my our your their what which who why how
    when where whether if unless while because since as than and or but so then of to on at by with
    in for from into over through about per before after inside is are was were be has have had do
    does did can cannot could should would will may might must given only without either neither
""")

TOKEN = re.compile(r"[A-Za-z_$][\w$]*(?:[./\\-][\w$]+)*", re.ASCII)
CODE_SHAPE = re.compile(r"[_$./\\\d]|[a-z][A-Z]|^[A-Z]{2}")
SOURCE_ENDING = "(?:[cm]?[jt]sx?|py|java|kt|go|rs|rb|php|cs|c|cpp|h)"
_FILE = re.compile(rf".+\.(?:{SOURCE_ENDING}|ya?ml|toml|json|xml|csv|txt)")
_COMMENT = re.compile(r'(?:^| )(?:#|//|/\*) .*|^\* .*|""".*')
_USED_AS_NAME = re.compile(
    r"(?:(?<=[.(\[{$/])|(?<=, in ))\w+|\b\w++(?=\.\w|[()\[\]};/]| ?[=<>]| :|:$)"
    r'|(?<=")\w+(?=")|(?<=, )\w+(?=,)|(?<=: )\w+(?= is )'
)
_BACKTICKED = re.compile(r"`([^`\n]+)`")
_FUNCTION = re.compile(r"\b\w++(?=\(| = (?:async|function))|(?<=, in )\w+")


@dataclass(frozen=True, slots=True)
class CrashNames:
    """The names and lines that occur in a crash."""

    identifiers: frozenset[str]
    units: frozenset[str]
    lines: Sequence[Line]
    reported: str = ""
    """What the answer says of code that it may have read outside the sample."""

    @property
    def has_sources(self) -> bool:
        return bool(self.lines) and self.lines[-1].file is not None

    def is_own(self, name: str) -> bool:
        """A name of this crash: not its language's, nor just a word of a comment or message."""
        if name in _BUILT_IN:
            return False
        if name in _code_names(self.reported):
            return not name.endswith(("Error", "Exception"))
        if name not in self.identifiers:
            return False
        if CODE_SHAPE.search(name) or not self.units:
            return not name.endswith(("Error", "Exception"))
        return name in _matches_in_code(_USED_AS_NAME, self.units) and name != "Error"

    def is_distinctive(self, name: str) -> bool:
        """A name of this crash that is unlikely to appear in the step by chance."""
        word = name.lower()
        everyday = word in GRAMMAR or not _EVERYDAY.isdisjoint((word, word.removesuffix("s")))
        return len(name) > 1 and not everyday and self.is_own(name)

    def is_function(self, name: str) -> bool:
        return name in _matches_in_code(_FUNCTION, self.units) or f"{name}(" in self.reported

    def is_foreign(self, token: str) -> bool:
        known = token in _BUILT_IN or token in self.identifiers or self.contains(token)
        return not known and not token.isupper() and bool(CODE_SHAPE.search(token))

    def named_in(self, text: str) -> list[str]:
        """The words, dotted names and paths of some text that belong to the crash."""
        return list(
            filter(self.contains, (token.removeprefix("$") for token in TOKEN.findall(text)))
        )

    def contains(self, token: str) -> bool:
        last = re.split(r"[/\\]", token)[-1]
        if self.is_distinctive(last):
            return True
        root, *members = last.split(".")
        if _FILE.fullmatch(last):
            # A file that the code only mentions is known by its parts.
            return last not in _BUILT_IN and self.identifiers.issuperset((root, *members))
        if members:
            return self.is_own(root) or any(map(self.is_distinctive, members))
        return any(map(self.is_distinctive, token.split("/")))

    def contains_line(self, number: int, file: str = "") -> bool:
        """Whether a source has that line or the trace points at it, in the file if one is named."""
        name = re.split(r"[/\\]", file)[-1]
        frame = re.compile(rf"{re.escape(name)}(?<![\d:])(?::|\(|\"?,? ?line ){number}\b")
        sources = (line.file for line in self.lines if line.file and line.number == number)
        traced = (frame.search(line.text) for line in self.lines if not line.file)
        reported = frame.search(self.reported)
        return any(source.endswith(name) for source in sources) or any(traced) or bool(reported)


@lru_cache(maxsize=16)
def _code_names(prose: str) -> frozenset[str]:
    """The names that are in backticks or look like code, whole and in their parts."""
    tokens = [token for token in TOKEN.findall(prose) if CODE_SHAPE.search(token)]
    tokens += TOKEN.findall(" ".join(_BACKTICKED.findall(prose)))
    files = {re.split(r"[/\\]", token)[-1] for token in tokens if _FILE.fullmatch(token)}
    symbols = (token for token in tokens if not _FILE.fullmatch(token))
    return frozenset(files.union(*(token.split(".") for token in symbols)))


@lru_cache(maxsize=16)
def _matches_in_code(pattern: re.Pattern[str], units: frozenset[str]) -> frozenset[str]:
    return frozenset(name for unit in units for name in pattern.findall(_COMMENT.sub("", unit)))
