"""Reads stacks that loggers write as data: structlog's, Log4j's and Monolog's."""

import re
from typing import Any, NamedTuple

from evaluator.crashes.languages.event import EventError, EventFrame, render_event
from evaluator.crashes.languages.libraries import is_application
from evaluator.crashes.unwrapping.stream import Code

_PHP_PLACE = re.compile(r"(.+\.php):(\d{1,9})$")


class Event(NamedTuple):
    text: str
    code: Code | None = None


def read_logged(record: dict[str, Any]) -> Event | None:
    stacks = objects_in(record.get("exception"))
    if stacks and all("exc_type" in stack for stack in stacks):
        return Event(render_event("python", [_structlog_error(stack) for stack in stacks]))
    thrown = record.get("thrown")
    if isinstance(thrown, dict) and objects_in(thrown.get("extendedStackTrace")):
        return Event(render_event("java", _log4j_chain(thrown)))
    return None


def read_monolog(error: Any) -> str | None:
    if "class" not in error or not _PHP_PLACE.match(str(error.get("file"))):
        return None
    chain = []
    while isinstance(error, dict):
        callers = error.get("trace")
        places = [error.get("file"), *(callers if isinstance(callers, list) else [])]
        frames = [
            EventFrame(place[1], int(place[2]), None, is_application("php", place[1], None))
            for text in places
            if (place := _PHP_PLACE.match(str(text)))
        ]
        chain.append(EventError(str(error.get("class")), text_of(error, "message"), frames))
        error = error.get("previous")
    return render_event("php", chain)


def objects_in(value: object) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        value = value.get("values")
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def field_of(record: object, *keys: str) -> Any:
    found = (record.get(key) for key in keys) if isinstance(record, dict) else ()
    return next((value for value in found if value is not None and value != ""), None)


def text_of(record: object, *keys: str) -> str | None:
    value = field_of(record, *keys)
    return None if value is None else str(value)


def number_of(record: object, *keys: str) -> int | None:
    text = text_of(record, *keys) or ""
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _structlog_error(stack: dict[str, Any]) -> EventError:
    frames = []
    for frame in objects_in(stack.get("frames")):
        file, function, source = (text_of(frame, key) for key in ("filename", "name", "line"))
        in_app = is_application("python", file, function)
        frames.append(EventFrame(file, number_of(frame, "lineno"), function, in_app, source))
    return EventError(text_of(stack, "exc_type"), text_of(stack, "exc_value"), frames[::-1])


def _log4j_chain(thrown: object) -> list[EventError]:
    chain = []
    while isinstance(thrown, dict):
        frames = []
        for frame in objects_in(thrown.get("extendedStackTrace")):
            file, function = text_of(frame, "file"), f"{frame.get('class')}.{frame.get('method')}"
            in_app = is_application("java", file, function)
            frames.append(EventFrame(file, number_of(frame, "line"), function, in_app))
        chain.append(EventError(text_of(thrown, "name"), text_of(thrown, "message"), frames))
        thrown = thrown.get("cause")
    return chain
