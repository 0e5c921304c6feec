"""Parses a location as people and models write it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from evaluator.code.syntax import grammar_of

_LONGEST_LOCATION = 1000
_OTHER_EXTENSIONS = frozenset(
    """json yaml yml toml ini cfg conf env xml html css sql txt md csv lock properties gradle
    scala groovy clj swift dart ex exs erl lua pl vue svelte erb ipynb fs vb mm""".split()  # noqa: SIM905
)
_PATH = re.compile(
    r"(?<![^\s\"'`(\[,@:])(?:[^\s\"'`()\[\],@:]|(?<=/)@|:(?=[/\\]|\d+/))*"
    r"\.\w+(?!\w|\((?!-?\d)|[./\\]\w)"
)
_NUMBER = (
    r"(?P<first>-?\d{1,12})(?:行|(?![\w.]\w|\w))"
    r"(?::\d+|(?:\s?(?:[-–—]|\.\.)\s?| to | through )L?(?P<last>\d{1,12}))?"
)
_LINE_AFTER_FILE = re.compile(
    rf"(?:\?[^\s:]*)?(?::\s?[L~]?|#L?|,? [(\[]?L|@L?| ?第 ?|\((?=-?\d+[,)])"
    rf"| \(?(?=[-\d]+\)?$)){_NUMBER}"
)
_LINE_ELSEWHERE = re.compile(
    rf"(?:\b(?i:lines?|ln)[:.]?\s?[#~]?L?|^L?|\bL(?=\d+\b)|(?<=[^\d\s:]):){_NUMBER}"
)
_FURTHER_LINE = re.compile(
    r"(?:,? (?:and|or|&) |, ?)(?:lines? )?L?(\d{1,12})(?:[-–]L?\d{1,12})?(?![\w.]\w|\w| [a-z]+s\b)"
)
_WORD = re.compile(
    r"(?:new )?[\w$<~]"
    r"(?:(?<=operator)[-+*/%=<>!&|^\[\]]+|[\w$.<>#\\~?!@]|::|->|(?<=\w)[-/](?=\w)|\(\*?\w+\)\.)*"
    r"(?:\([^()]*\))?"
)
# A frame's `method(File.java:9)` and a compiler's `file.cs(9,2)` hold no arguments.
_CALL = re.compile(
    r"(?<=[\w>\]])\((?!-?\d+[,)]|[^(),=]*\.\w+:\d|\w+\.(?:java|kt)\)|lines? \d|Native M|Unknown S)"
)
_HIDDEN = re.compile(r"\(\0(\d+)\)")
LINK = re.compile(r"(?<![\w\])])\[(?P<label>[^\[\]]+)\]\(<?(?P<target>[^()\s<>]+)>?\)")
_LINK_TARGET = re.compile(
    r"(?:\w+://.*/blob/[^/]+/|\w+://.*/(?=[^/]*#L\d)|file://)?(?P<path>[^#:]+\.\w+)"
    r"(?:(?:#L?|:)(?P<first>\d+)(?:[C:]\d+)?(?:-L?(?P<last>\d+)(?:C\d+)?)?)?"
)
_MARKDOWN = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(?:\s*(?:[-+*•>]|#+|\d{1,3}[.)]|\(\d{1,3}\))\s+)+", ""),
        (r"</?(?:br|code|b|i|em|strong|li)\s?/?>", " "),
        (r"\\(?=_\\_|\*)|(?<=_)\\(?=_)|(?<![\\/:])\\(?=_\w*(?:[\s(`.]|$)(?!py))", ""),
        (r"\*\*(?!\w+[,)])|(?<![\w(*])\*(?=[\w`][^*]*[\w`)]\*)([^*]*)\*", r"\1"),
        (r"^(_{1,2})((?:(?!__).)*[.:](?:(?!__).)*[^_])\1$", r"\2"),
        (r"(?<=\w)['’]s\b", ""),
        (r"(?<=\w) [>›] (?=\w)", "::"),
    )
)
_KINDS = frozenset(
    "function method def func fn class module property getter setter".split()  # noqa: SIM905
)
_FILLER = _KINDS | frozenset(
    """a the in at of on inside within near around from file async either both maybe perhaps
    possibly probably likely also""".split()  # noqa: SIM905
)
_IGNORED_WORDS = _FILLER | {"The", "In", "At", "Either", "File", "Function", "Method", "Class"}
_CODE = re.compile(r"[\w>)](?:\.|#|::|->|\$)[\w<(~]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|_|\w\(|^new ")
_ABBREVIATION = re.compile(r"(?i:e\.g|i\.e)|[\d.]+")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_OWNER_FOLLOWS = re.compile(r"\b(?:of|in|on|inside|within|from)\b")
_BETWEEN_PLACES = re.compile(
    r"(,? \(?(?:or|and/or|and|&|\||/) |\s*[;\n]\s*|,\s*|(?<=\d) (?=\S+\.\w+:\d))"
)
_MEMBER_OF_CLASS = re.compile(
    r"(?:\bthe ([\w$]+)(?:\(\0\d+\))? (?:method|function)"
    r"|\b(?:method|function) ([\w$]+)(?:\(\0\d+\))?)"
    r" (?:of|in|on) (?:the )?(?:class )?([A-Z][\w$.]*\w)"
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
    """The remaining words, without filler. One of them may name a function."""
    symbol: str | None = None
    """The function or class that the words name, as far as their spelling shows."""
    further_lines: tuple[int, ...] = ()
    """The later lines of a list, as in `fees.py:5,9`."""


def names_a_place(text: str) -> bool:
    """False for "unknown" and the like, so that such answers do not agree on a place.

    >>> names_a_place("N/A"), names_a_place("unknown.js")
    (False, True)
    """
    return not _NOWHERE.fullmatch(text.strip().strip(" .?-<>[]`*_。"))


def without_markdown(text: str) -> str:
    """Backticks stay, since they show which words are code.

    >>> without_markdown("1. **cart.py:14**")
    'cart.py:14'
    """
    text = text[:_LONGEST_LOCATION].replace("\0", " ").strip()
    text = LINK.sub(lambda link: link_text(link["label"], link["target"]), text)
    for pattern, replacement in _MARKDOWN:
        text = pattern.sub(replacement, text)
    return text.strip()


def link_text(label: str, target: str) -> str:
    """What a Markdown link says, with the file and line to which it points.

    >>> link_text("job.py", "app/job.py#L8"), link_text("run", "job.py:8")
    ('`app/job.py:8`', 'run (`job.py:8`)')
    """
    file = _LINK_TARGET.fullmatch(target)
    if not file:
        return label
    lines = "-".join(filter(None, file.group("first", "last")))
    place = f"{file['path']}:{lines}" if lines else file["path"]
    if file["path"].rpartition("/")[2] not in label:
        return f"{label} (`{place}`)"
    return f"`{place}`" if lines or not re.search(r"[:#]|line ", label) else label


def split_locations(text: str) -> list[str]:
    """The items of a list of places. Any other text is one location.

    >>> split_locations("app.js:3 or cart.js, line 14")
    ['app.js:3', 'cart.js, line 14']
    """
    hidden, arguments = _hide_arguments(text[:_LONGEST_LOCATION].replace("\0", " ").strip())
    first, *rest = _BETWEEN_PLACES.split(hidden)
    items = [first]
    for separator, item in zip(rest[::2], rest[1::2], strict=True):
        before, after = (_show_arguments(each, arguments) for each in (items[-1], item))
        if _continues(before, separator, after):
            items[-1] += separator + item
        else:
            items.append(item)
    places = [_show_arguments(item, arguments) for item in items]
    return places if places[1:] and all(map(_is_only_a_place, places)) else [text]


def _continues(before: str, separator: str, item: str) -> bool:
    """Whether `item` is more of the same place, as in "cart.js, line 14"."""
    earlier, later = parse_location(before), parse_location(item)
    if not (later.file or later.words):
        return True
    if separator.strip() != "," or (earlier.file and later.file):
        return False
    both_named = earlier.symbol and later.symbol and not (earlier.file or later.file)
    has_filler = not _FILLER.isdisjoint(item.lower().split())
    return not both_named or has_filler


def _is_only_a_place(text: str) -> bool:
    place = parse_location(text)
    most_words = 2 if place.symbol and place.symbol not in place.words else 1
    return bool(place.file or place.symbol) and len(place.words) <= most_words


@lru_cache(maxsize=2**12)
def parse_location(text: str) -> Location:
    """Find the first file, line and symbol that a location names.

    >>> place = parse_location("in totalFor(), line 14 of cart.js")
    >>> place.file, place.lines, place.symbol
    ('cart.js', (14,), 'totalFor()')
    """
    marked, arguments = _hide_arguments(without_markdown(text))
    text = marked.replace("`", "")
    path = _first_path(text)
    line = None
    further: list[int] = []
    if path:
        line = _LINE_AFTER_FILE.match(text, path.end())
        further, end = _further_lines(text, line) if line else ([], path.end())
        text = f"{text[: path.start()]} {text[end:]}"
    if not line and (line := _LINE_ELSEWHERE.search(text)):
        further, end = _further_lines(text, line)
        text = f"{text[: line.start()]} {text[end:]}"
    text = re.sub(r"\( +\)", " ", text)
    all_words = [word.rstrip(".") for word in _WORD.findall(text)]
    # A function may be called `of` or `from`.
    is_attached = len(all_words) == 1 and text.lstrip().startswith((":", "#"))
    words = all_words if is_attached else [word for word in all_words if word not in _IGNORED_WORDS]
    symbol = _symbol(words, all_words, text, marked, beside_file=path is not None)
    return Location(
        file=path.group() if path else None,
        lines=tuple(int(n) for n in line.group("first", "last") if n) if line else (),
        words=tuple(_show_arguments(word, arguments) for word in words),
        symbol=symbol and _show_arguments(symbol, arguments),
        further_lines=tuple(further),
    )


def _further_lines(text: str, line: re.Match[str]) -> tuple[list[int], int]:
    """The lines listed after the first, and where the list ends. `file(14,9)` gives a column."""
    lines, end = [], line.end()
    while "(" not in line[0][:1] and (further := _FURTHER_LINE.match(text, end)):
        lines.append(int(further[1]))
        end = further.end()
    return lines, end


def _symbol(
    words: list[str], all_words: list[str], text: str, marked: str, *, beside_file: bool
) -> str | None:
    """A plain word names code only alone, in backticks, or beside a word such as "method"."""

    def is_code(word: str) -> bool:
        return not _ABBREVIATION.fullmatch(word) and bool(
            _CODE.search(word) or f"`{word}`" in marked
        )

    has_kind = any(word.lower() in _KINDS for word in all_words)
    if len(words) == 1:
        is_heading = beside_file and f"{words[0]}: " in marked and not marked.endswith(words[0])
        is_prose = is_heading or (not has_kind and all_words[0] in ("the", "The", "a"))
        is_prose |= bool(_UNSPACED_SCRIPT.search(words[0]))
        return words[0] if is_code(words[0]) or not is_prose else None
    if (phrase := _MEMBER_OF_CLASS.search(text)) and (phrase[1] or phrase[2]) != "is":
        return f"{phrase[3]}.{phrase[1] or phrase[2]}"
    if not beside_file and (entry_point := re.fullmatch(r"([\w.]+):([\w.]+(?:\(.*)?)", text)):
        return f"{entry_point[1]}.{entry_point[2]}"
    if len(words) == 2:
        owner_follows = _OWNER_FOLLOWS.search(text.partition(words[0])[2].rpartition(words[1])[0])
        member, owner = words if owner_follows else words[::-1]
        is_owner = "(" not in owner and (owner[0].isupper() or is_code(owner))
        is_member = has_kind or "(" in member or member == "constructor"
        is_member |= bool(owner_follows) and (member.islower() or is_code(member))
        if is_owner and is_member and "." not in member and f"{owner}: " not in marked:
            return f"{owner}.{member.partition('(')[0]}"
    code = list(filter(is_code, words))
    before_kind = [
        word
        for article, word, kind in zip(all_words, all_words[1:], all_words[2:], strict=False)
        if article.lower() == "the" and kind in ("function", "method", "class")
    ]
    if beside_file and not text.lstrip().startswith(":"):
        # Words about a file may name anything that it uses.
        return next((word for word in code if "(" in word), None) if has_kind else None
    called = (word for word in code if "(" in word)
    first = words[:1] if beside_file and not text.lstrip().startswith(": ") else []
    return next(chain(first, called, code, before_kind), None)


def _hide_arguments(text: str) -> tuple[str, list[str]]:
    """Arguments hold commas, parentheses and what looks like files. Each list becomes a number."""
    arguments: list[str] = []
    hidden, start = "", 0
    while call := _CALL.search(text, start):
        depth, end = 1, call.end()
        while depth and end < len(text):
            depth += (text[end] == "(") - (text[end] == ")")
            end += 1
        hidden += f"{text[start : call.start()]}(\0{len(arguments)})"
        arguments.append("(...)" if depth else text[call.start() : end])
        start = end
    return hidden + text[start:], arguments


def _show_arguments(text: str, arguments: list[str]) -> str:
    return _HIDDEN.sub(lambda hidden: arguments[int(hidden[1])], text)


def _first_path(text: str) -> re.Match[str] | None:
    """`cart.total` is a symbol, unless a folder shows it to be a file."""
    paths = list(_PATH.finditer(text))
    known = (path for path in paths if _has_file_extension(path.group()))
    likely = (path for path in paths if re.search(r"^[./]|/[^/.]*\.[a-z]+$", path.group()))
    return next(known, None) or next(likely, None)


def _has_file_extension(path: str) -> bool:
    return grammar_of(path) is not None or path.rpartition(".")[2] in _OTHER_EXTENSIONS
