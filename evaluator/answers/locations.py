"""Taking apart a location as people and models write it."""

import re
from dataclasses import dataclass

from evaluator.answers.syntax import grammar_of

_LONGEST_LOCATION = 1000
_OTHER_EXTENSIONS = frozenset(
    """json yaml yml toml ini cfg conf env xml html css sql txt md csv lock properties gradle
    scala groovy clj swift dart ex exs erl lua pl vue svelte erb ipynb fs vb mm""".split()  # noqa: SIM905
)
_PATH = re.compile(
    r"(?<![^\s\"'`(\[,@:])(?:[^\s\"'`()\[\],@:]|(?<=/)@|:(?=[/\\]|\d+/))*"
    r"\.\w+(?!\w|\((?!-?\d)|[./\\]\w)"
)
_NUMBER = r"(-?\d{1,12})(?![\w.]\w|\w)(?::\d+|\s?[-–]\s?L?(\d{1,12}))?"
_LINE_AFTER_FILE = re.compile(rf"(?:\?[^\s:]*)?(?::\s?L?|#L|\((?=-?\d+[,)])){_NUMBER}")
_LINE_ELSEWHERE = re.compile(rf"(?:\b[Ll]ines?:?\s?#?|^L?|(?<=[^\d\s:]):){_NUMBER}")
_WORD = re.compile(
    r"(?:new )?[\w$<~]"
    r"(?:(?<=operator)[-+*/%=<>!&|^\[\]]+|[\w$.<>#\\~?!@]|::|->|\(\*?\w+\)\.)*(?:\([^()]*\))?"
)
_FILLER = frozenset(
    """a the in at of on inside within near around from file File function Function method Method
    def func fn async class""".split()  # noqa: SIM905
)
_NOWHERE = re.compile(
    r"(?:unknown|unclear|unspecified|undetermined|none|null|n/a|未知|不确定|不详|无"
    r"|not (?:known|applicable|available|specified|sure))?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Location:
    file: str | None
    lines: tuple[int, ...]
    """A line, the two ends of a range, or nothing."""
    words: tuple[str, ...]
    """What else it says, filler apart. One of them may name a function."""


def names_a_place(text: str) -> bool:
    """Answers that all say that they do not know have not agreed on a place.

    >>> names_a_place("N/A"), names_a_place("unknown.js")
    (False, True)
    """
    return not _NOWHERE.fullmatch(text.strip().strip(" .?-<>[]`。"))


def parse_location(text: str) -> Location:
    """Find the first file and line that a location names.

    >>> parse_location("in totalFor(), line 14 of cart.js")
    Location(file='cart.js', lines=(14,), words=('totalFor()',))
    """
    text = text[:_LONGEST_LOCATION]
    path = _first_path(text)
    line = None
    if path:
        line = _LINE_AFTER_FILE.match(text, path.end())
        text = f"{text[: path.start()]} {text[(line or path).end() :]}"
    if not line and (line := _LINE_ELSEWHERE.search(text)):
        text = f"{text[: line.start()]} {text[line.end() :]}"
    words = [word.rstrip(".") for word in _WORD.findall(text)]
    # A function may be called `of` or `from`.
    filler = () if len(words) == 1 and text.lstrip().startswith(":") else _FILLER
    return Location(
        file=path.group() if path else None,
        lines=tuple(int(number) for number in line.groups() if number) if line else (),
        words=tuple(word for word in words if word not in filler),
    )


def _first_path(text: str) -> re.Match[str] | None:
    """`cart.total` is a symbol, unless a folder shows it to be a file."""
    paths = list(_PATH.finditer(text))
    known = (path for path in paths if _has_file_extension(path.group()))
    likely = (path for path in paths if re.search(r"^[./]|/[^/.]*\.[a-z]+$", path.group()))
    return next(known, None) or next(likely, None)


def _has_file_extension(path: str) -> bool:
    return grammar_of(path) is not None or path.rpartition(".")[2] in _OTHER_EXTENSIONS
