"""Restores a trace that a logger flattened into one line."""

import re

from evaluator.crashes.encodings import without_lone_surrogates

_ESCAPED_BREAK = re.compile(r"\\n|#012|%0A|\\u000[aA]|\\x0[aA]|\u2028")
_BACKSLASHED = re.compile(r"\\(?:u[\da-fA-F]{4}|x[01][\da-fA-F]|.)")
_SYSLOG_CODE = re.compile(r"#(0[0-3][0-7])")
_QUOTED_VALUE = re.compile(r"\"((?:[^\"\\]++|\\.)*+)\"?|'((?:[^'\\]++|\\.)*+)'?")
_MEANINGS = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "/": "/"}


def unescaped_readings(line: str) -> list[str]:
    """What the line may have been, the likeliest first. `C:\\new` holds no line break, so the
    caller takes a reading only if it shows a crash.
    """
    if "Stack trace: #0 " in line:  # Web servers turn PHP's line breaks into spaces.
        return [re.sub(r" (?=Stack trace:|#\d++ |thrown in |Next \S++: )", "\n", line)]
    if not _ESCAPED_BREAK.search(line):
        return []
    if "#012" in line:
        return [_SYSLOG_CODE.sub(lambda code: chr(int(code[1], 8)), line)]
    if "%0A" in line:  # An annotation of GitHub Actions.
        text = line.replace("%0A", "\n").replace("%0D", "").replace("%25", "%")
        return [re.sub(r"^::error[^:]*+::", "", text)]
    if "\u2028" in line:
        return [line.replace("\u2028", "\n")]
    readings = [_unescape(value) for value in _quoted_values(line)] or [_unescape(line)]
    # Some loggers escape the line breaks and nothing else, so a backslash is itself.
    if "\\\\" not in line and re.search(r"\b[A-Za-z]:\\", line):
        breaks = re.sub(r"(?:\\r)?\\n(?=\\t|[\sA-Z#]|\\[nr]|$)", "\n", line)
        readings.insert(
            0, re.sub(r"(?m)^(?:\\t)++", lambda tabs: "\t" * (len(tabs[0]) // 2), breaks)
        )
    return [reading for reading in readings if reading != line]


def _quoted_values(line: str) -> list[str]:
    """The values of `key="..."` pairs that hold line breaks, if the breaks all lie in such."""
    values, position = [], 0
    for opening in re.finditer(r"(?:^|[=(\[]|: ?|, )b?(?=[\"'])", line):
        if opening.end() < position or not (value := _QUOTED_VALUE.match(line, opening.end())):
            continue
        if _ESCAPED_BREAK.search(line[position : value.start()]):
            return []
        values.append(value[1] or value[2] or "")
        position = value.end()
    if _ESCAPED_BREAK.search(line[position:]):
        return []
    return ["\n".join(filter(_ESCAPED_BREAK.search, values))]


def _unescape(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        code = escape[0][1:]
        return chr(int(code[1:], 16)) if len(code) > 1 else _MEANINGS.get(code, escape[0])

    paired = _BACKSLASHED.sub(meaning, text).encode("utf-16", "surrogatepass")
    return without_lone_surrogates(paired.decode("utf-16", "surrogatepass"))
