"""Takes PHP's messages out of the logs of nginx, Apache and PHP-FPM, which quote them."""

import re

from evaluator.crashes.unwrapping.stream import Stream

_OPENING = re.compile(
    r"(?:; )?PHP message: |(?:(?<=[\]:] )|(?<=\"))(?=PHP (?:Fatal|Parse|Recoverable fatal) e)"
)
_CLOSING = re.compile(
    r"\" (?:while (?:reading|sending) |\w++=)"
    r"|'?, referer:? |(?<=\d)(?:\\n)?['\"]\s*$"
)
_PART_OF_AN_ERROR = re.compile(r"\s*+(?:[\w.$\\]*(?:Error|Exception): |Caused by: |E  )")
_CONTINUATION = re.compile(r"\s*+(?:thrown in |#\d++ |PHP [A-Z])")
_FPM_LINE = re.compile(r"\] child \d++ said into std(?:err|out): \"")


def php_messages(stream: Stream) -> Stream | None:
    """The stream with each message on its own line; None if no server quotes one in it."""
    if not any("PHP " in line for line in stream.lines):
        return None
    unquoted = Stream(is_failure=stream.is_failure)
    for line, row in stream:
        for message in _messages(line):
            unquoted.add(message, row)
    return unquoted if unquoted.lines != stream.lines else None


def _messages(line: str) -> list[str]:
    if relayed := _FPM_LINE.search(line, 0, 200):
        line = line[relayed.end() :].removesuffix('"')
    is_continuation = bool(_CONTINUATION.match(line))
    if not is_continuation and ("PHP " not in line or _PART_OF_AN_ERROR.match(line)):
        return [line]
    quoted = filter(None, _OPENING.split(line)[0 if is_continuation else 1 :])
    return [_CLOSING.split(part, maxsplit=1)[0].removesuffix("\\n") for part in quoted] or [line]
