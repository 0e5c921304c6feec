"""Peels wrappers off in any order, until what is left is what programs printed."""

import json
import re
from collections.abc import Iterator

from evaluator.crashes import limits
from evaluator.crashes.scanning import find_crashes
from evaluator.crashes.unwrapping import markup
from evaluator.crashes.unwrapping.escapes import has_escaped_breaks, unescaped_readings
from evaluator.crashes.unwrapping.json_logs import payloads
from evaluator.crashes.unwrapping.learned_prefixes import strip_learned_prefixes
from evaluator.crashes.unwrapping.prefixes import split_by_source
from evaluator.crashes.unwrapping.stream import Stream, stream_of

MOST_LAYERS = 8

_DECODER = json.JSONDecoder(strict=False)
_JSON_START = re.compile(r'\[?\{ ?"|^\s*+\[ ?["\[]')
_ERROR_OR_SOURCE = re.compile(r"\s|[\w.$]*(?:Error|Exception): |Caused by: |E  |>")
_DOCKER_CHUNK = 16384


def unwrap(text: str) -> Iterator[Stream]:
    lines = text.split("\n")
    return _unwrap(Stream(lines, list(range(len(lines)))), MOST_LAYERS)


def _unwrap(wrapped: Stream, layers: int) -> Iterator[Stream]:
    if layers == 0 or not wrapped.lines:
        yield wrapped
        return
    for stream in split_by_source(wrapped):
        if inner := markup.page_text(stream) or markup.exported_messages(stream):
            yield from _unwrap(inner, layers - 1)
            continue
        yield from _Peeler(stream, layers).peel()


class _Peeler:
    """Sorts a stream's lines into plain ones and those that hold another layer."""

    def __init__(self, stream: Stream, layers: int) -> None:
        self._stream = stream
        self._layers = layers
        self._plain = Stream(is_failure=stream.is_failure)
        self._carried: dict[str, Stream] = {}
        self._tried_until = 0

    def peel(self) -> Iterator[Stream]:
        lines, at = self._stream.lines, 0
        while at < len(lines):
            line = lines[at]
            layer = None
            if (
                "{" in line
                or "\\" in line
                or "[" in line
                or "<" in line
                or "0" in line
                or "\u2028" in line
            ):
                layer = self._report(at) or self._json(at) or self._escaped(at)
            # An error's message may quote another crash, and still belongs to its own.
            if not layer or (layer[1] == at + 1 and self._is_quoted(line)):
                self._plain.add(line, self._stream.rows[at])
            for inner in layer[0] if layer else ():
                yield from _unwrap(inner, self._layers - 1)
            at = layer[1] if layer else at + 1
        for inner in self._carried.values():
            yield from _unwrap(inner, self._layers - 1)
        if strip_learned_prefixes(self._plain):
            yield from _unwrap(self._plain, self._layers - 1)
        elif self._plain.lines:
            yield self._plain

    @staticmethod
    def _is_quoted(line: str) -> bool:
        return bool(_ERROR_OR_SOURCE.match(line)) and not line.lstrip().startswith(
            ("{", '"', "at ")
        )

    def _report(self, at: int) -> tuple[list[Stream], int] | None:
        lines, rows = self._stream.lines, self._stream.rows
        if not markup.is_report_start(lines[at]):
            return None
        ends = (
            end
            for end in range(at, len(lines))
            if lines[end].rstrip().endswith(("</testsuite>", "</testsuites>"))
        )
        end = next(ends, len(lines) - 1) + 1
        return markup.report_streams(Stream(lines[at:end], rows[at:end])), end

    def _json(self, at: int) -> tuple[list[Stream], int] | None:
        line = self._stream.lines[at]
        start = _JSON_START.search(line)
        text, end = (line[start.start() :].lstrip(), at + 1) if start else self._json_block(at)
        if not text:
            return None
        try:
            value, length = _DECODER.raw_decode(text)
        except RecursionError as error:
            raise limits.too_deep("a JSON record") from error
        except ValueError:
            return None
        found = list(payloads(value))
        is_whole = len(text) - length < 3 and (not start or not line[: start.start()].strip())
        if not is_whole and not any(
            "\n" in payload.text or payload.is_failure for payload in found
        ):
            return None  # Only a detail of a line, such as an argument.
        if not found:
            return None
        alone = []
        for payload in found:
            if payload.source is None:
                alone.append(stream_of(payload.text, self._stream.rows[at], payload.is_failure))
            else:
                self._carry(payload.source, payload.text, self._stream.rows[at])
        return alone, end

    def _carry(self, source: str, text: str, row: int) -> None:
        if source not in self._carried:
            self._carried[source] = Stream()
        stream = self._carried[source]
        if stream.lines and len(stream.lines[-1]) in _DOCKER_CHUNKS:
            text, row = stream.lines.pop() + text, stream.rows.pop()
        stream.add_text(text, row)

    def _json_block(self, at: int) -> tuple[str, int]:
        """Pretty-printed JSON, which ends where its indentation does."""
        lines = self._stream.lines
        opening = lines[at].rstrip()[-1:]
        if opening not in ("{", "[") or at < self._tried_until or at + 1 == len(lines):
            return "", at
        inside = lines[at + 1]
        if not inside.lstrip().startswith('"'):
            return "", at
        indent = inside[: len(inside) - len(inside.lstrip())]
        end = at + 1
        while (
            end < len(lines) and lines[end].startswith(indent) and (indent or lines[end] != "```")
        ):
            end += 1
        self._tried_until = end
        return "\n".join([opening, *lines[at + 1 : end + 1]]), min(end + 1, len(lines))

    def _escaped(self, at: int) -> tuple[list[Stream], int] | None:
        line = self._stream.lines[at]
        if not has_escaped_breaks(line):
            return None
        for reading in unescaped_readings(line):
            if "\n" not in reading and reading == line:
                continue
            streams = list(_unwrap(stream_of(reading, self._stream.rows[at]), self._layers - 1))
            if any(len(found.rows) > 1 for s in streams for found in find_crashes(s.lines)):
                return streams, at + 1
        return None


_DOCKER_CHUNKS = range(_DOCKER_CHUNK, 65 * _DOCKER_CHUNK, _DOCKER_CHUNK)
