"""Reads one line of a JavaScript stack."""

import re
from functools import lru_cache

Call = tuple[str | None, str | None, str | None]
"""A file, a line and a function."""

_V8 = re.compile(r"\s*+(?:at|❯) (?:async )?(.+)")
_POSITION = re.compile(r"(.+?):(\d++)(:\d++)?$")
_NO_PLACE = re.compile(r"native|<anonymous>|index \d+|unknown location|\[native code\]")
_SCRIPT = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|coffee|html?|ejs|bundle)(?:[?#].*)?$|^node:")
_FIREFOX = re.compile(r"\s*+((?:[^@\s]*+(?: [^@\s]++){0,3}+)@|(?=https?://|file://))(\S.*)")
_FIREFOX_CONSOLE = re.compile(r"\s{2,}+([\w$<][^\s:]*+) (https?://[^/]*+/\S+?):(\d++)(?::\d++)?$")
_SAFARI_CONSOLE = re.compile(
    r"(?:\t| {2})\s*+(\([\w ]++\)|\w++ Code|[\w$]++) \(([\w.-]++(?<=\.js)):(\d++)(?::\d++)?\)$"
)
_EVALUATED = re.compile(r" line (\d+) > (?:eval|Function|injectedScript)")


@lru_cache(maxsize=2**14)
def read_call(line: str) -> Call | None:
    if v8 := _V8.match(line):
        return _v8_call(v8[1].rstrip(" {,'\"]"), is_vitest=line.lstrip().startswith("❯"))
    if console := _FIREFOX_CONSOLE.match(line) or _SAFARI_CONSOLE.match(line):
        return console[2], console[3], console[1]
    if firefox := _FIREFOX.match(line):
        return _firefox_call(firefox[1].removesuffix("@"), firefox[2].strip())
    return None


def _v8_call(text: str, is_vitest: bool) -> Call | None:
    function, place = None, text
    if text.endswith(")") and " (" in text:
        function, _, place = text[:-1].partition(" (")
    elif is_vitest and " " in text:
        function, _, place = text.rpartition(" ")
    if _NO_PLACE.fullmatch(place):
        return None, None, function
    if place.startswith("eval at "):
        return None, None, function  # The next frame is the caller of `eval`.
    position = _POSITION.match(place)
    if not position or not _is_script(position):
        return None
    return position[1], position[2], function


def _is_script(position: re.Match[str]) -> bool:
    """`at 12:30:45` is a time, and `at ./src/main.rs:2:5` is Rust."""
    file = position[1]
    if _SCRIPT.search(file):
        return True
    is_path = "/" in file or "\\" in file or file[0] in "<[" or file.isalpha() or "<" in file
    return bool(position[3]) and is_path and not file.endswith((".rs", ".c", ".cc", ".cpp", ".go"))


def _firefox_call(function: str, place: str) -> Call | None:
    function = function.rpartition("*")[2]
    if place == "[native code]":
        return None, None, function
    if evaluated := _EVALUATED.search(place):
        return place[: evaluated.start()], evaluated[1], function
    position = _POSITION.match(place)
    if not position or (" " in position[1] and position[1] != "debugger eval code"):
        return None
    if not (
        _is_script(position) or (position[3] and position[1].startswith(("debugger", "self-")))
    ):
        return None
    return position[1], position[2], function
