"""Removes wrappers (JSON, XML, prefixes, escapes) in any order, leaving what programs printed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evaluator.crashes.languages.found import Found
from evaluator.crashes.scanning import find_crashes
from evaluator.crashes.unwrapping import exports, junit
from evaluator.crashes.unwrapping.go_verbose import grouped_by_test
from evaluator.crashes.unwrapping.json_logs import JsonFinder, Payload
from evaluator.crashes.unwrapping.prefixes import split_by_source, strip_learned_prefixes
from evaluator.crashes.unwrapping.stream import Stream, as_printed, numbered, stream_of
from evaluator.crashes.unwrapping.web_servers import php_messages
from evaluator.inputs.text import without_lone_surrogates

_MAX_LAYERS = 8

_MAY_HOLD_A_LAYER = re.compile(r"[{\\<\u2028]|\[\s*+(?:[\"\[]|$)|#012|%0A|: #0 ")
_ERROR_OR_SOURCE = re.compile(r"\s++(?![{\"]|at )|[\w.$]*(?:Error|Exception): |Caused by: |E  |>")
_DOCKER_CHUNK = 16384


_ESCAPED_BREAK = re.compile(r"\\n|#012|%0A|\\u000[aA]|\\x0[aA]|\u2028")
_BACKSLASHED = re.compile(r"\\(?:u[\da-fA-F]{4}|x[01][\da-fA-F]|.)")
_SYSLOG_CODE = re.compile(r"#(0[0-3][0-7])")
_QUOTED_VALUE = re.compile(r"\"((?:[^\"\\]++|\\.)*+)\"?|'((?:[^'\\]++|\\.)*+)'?")
_MEANINGS = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "/": "/"}


class _Layer(NamedTuple):
    streams: Iterable[Stream]
    """Its contents, fully unwrapped."""
    end: int


def unwrap(text: str) -> Iterator[Stream]:
    return _unwrap(numbered(text.split("\n")), _MAX_LAYERS)


def _unwrap(wrapped: Stream, layers: int) -> Iterator[Stream]:
    printed = as_printed(wrapped)
    if layers == 0 or not printed.lines:
        yield printed
        return
    # The lines inside a document may have prefixes, which are not the document's own.
    is_document = junit.is_start(printed.lines[0]) or exports.is_export(printed)
    for stream in [printed] if is_document else split_by_source(printed):
        if exports.is_export(stream):
            yield from _unwrap(exports.exported_text(stream), layers - 1)
        else:
            yield from _Unwrapper(stream, layers - 1).streams()


class _Unwrapper:
    """Sorts a stream's lines into plain ones and those that hold another layer."""

    def __init__(self, stream: Stream, layers_left: int) -> None:
        self._stream = stream
        self._layers_left = layers_left
        self._json_finder = JsonFinder(stream.lines, self._first_crash)
        self._by_source: defaultdict[str, Stream] = defaultdict(Stream)
        self._unfinished: defaultdict[str, list[str]] = defaultdict(list)

    def streams(self) -> Iterator[Stream]:
        plain, end = Stream(is_failure=self._stream.is_failure), 0
        for at, line in enumerate(self._stream.lines):
            if at < end:
                continue
            if _MAY_HOLD_A_LAYER.search(line) and (
                layer := self._report(at) or self._json(at) or self._escaped(at)
            ):
                yield from layer.streams
                end = layer.end
                # An error's message may quote another crash, and still belongs to its own.
                if end > at + 1 or not _ERROR_OR_SOURCE.match(line):
                    continue
            plain.add(line, self._stream.rows[at])
        for source in list(self._unfinished):
            self._add_to_source(source, "", self._stream.rows[-1])
        yield from self._inner(self._by_source.values())
        if strip_learned_prefixes(plain):
            yield from self._inner([plain])
        elif messages := php_messages(plain):
            yield from self._inner([messages])
        elif plain.lines:
            yield grouped_by_test(plain)

    def _inner(self, streams: Iterable[Stream]) -> Iterator[Stream]:
        for stream in streams:
            for inner in _unwrap(stream, self._layers_left):
                inner.test = inner.test or stream.test
                yield inner

    def _first_crash(self, text: str) -> Found | None:
        streams = self._inner([stream_of(text, 0)])
        return next((found for stream in streams for found in find_crashes(stream.lines)), None)

    def _report(self, at: int) -> _Layer | None:
        lines, rows = self._stream.lines, self._stream.rows
        if not junit.is_start(lines[at]):
            return None
        end = junit.end_of_report(lines, at)
        report = Stream(lines[at:end], rows[at:end])
        return _Layer(self._inner(junit.failures(report, self._first_crash)), end)

    def _json(self, at: int) -> _Layer | None:
        found = self._json_finder.payloads_at(at)
        if not found:
            return None
        (payloads, end), row = found, self._stream.rows[at]
        alone: list[Stream] = []
        for payload in payloads:
            if payload.source is None:
                alone += self._standalone(payload, row)
            elif payload.is_partial:
                self._unfinished[payload.source].append(payload.text)
            else:
                self._add_to_source(payload.source, payload.text, row)
        return _Layer(alone, end)

    def _standalone(self, payload: Payload, row: int) -> Iterator[Stream]:
        for stream in self._inner([stream_of(payload.text, row, payload.is_failure)]):
            stream.code = payload.code
            yield stream

    def _add_to_source(self, source: str, text: str, row: int) -> None:
        stream = self._by_source[source]
        text = "".join([*self._unfinished.pop(source, ()), text])
        # Docker splits a long line over several records.
        length = len(stream.lines[-1]) if stream.lines else 0
        if 0 < length <= 64 * _DOCKER_CHUNK and length % _DOCKER_CHUNK == 0:
            text, row = stream.lines.pop() + text, stream.rows.pop()
        stream.add_text(text, row)

    def _escaped(self, at: int) -> _Layer | None:
        for reading in _unescaped_readings(self._stream.lines[at]):
            streams = list(self._inner([stream_of(reading, self._stream.rows[at])]))
            if any(len(found.rows) > 1 for s in streams for found in find_crashes(s.lines)):
                return _Layer(streams, at + 1)
        return None


def _unescaped_readings(line: str) -> list[str]:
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
        return [re.sub(r"^.{0,200}?::error(?: .*?)?::", "", text, count=1)]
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
