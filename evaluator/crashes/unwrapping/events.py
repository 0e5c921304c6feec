"""Reads stacks that come as data: Sentry events, and structlog's and Log4j's frames."""

from typing import Any

from evaluator.crashes.languages.event import EventError, EventFrame, render_event
from evaluator.crashes.languages.libraries import is_application

_LANGUAGES = {
    **{
        name: name
        for name in ("python", "javascript", "java", "go", "rust", "csharp", "ruby", "php")
    },
    **dict.fromkeys(("native", "c", "cocoa", "objc"), "native"),
    "node": "javascript",
    "dotnet": "csharp",
    "android": "java",
    "groovy": "java",
}


def event_text(record: dict[str, Any]) -> str | None:
    """The record's crash as text, if it has one of the known shapes."""
    if errors := _sentry_errors(record):
        return _sentry_text(record, errors)
    stacks = _objects(record.get("exception"))
    if stacks and all("exc_type" in stack for stack in stacks):
        return render_event("python", [_structlog_error(stack) for stack in stacks])
    thrown = record.get("thrown")
    if isinstance(thrown, dict) and _objects(thrown.get("extendedStackTrace")):
        return render_event("java", _log4j_chain(thrown))
    return None


def _objects(value: object) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        value = value.get("values")
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _field(record: object, *keys: str) -> Any:
    found = (record.get(key) for key in keys) if isinstance(record, dict) else ()
    return next((value for value in found if value is not None and value != ""), None)


def _text(record: object, *keys: str) -> str | None:
    value = _field(record, *keys)
    return None if value is None else str(value)


def _number(record: object, *keys: str) -> int | None:
    text = _text(record, *keys) or ""
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _sentry_errors(event: dict[str, Any]) -> list[dict[str, Any]]:
    """From an event as an SDK sends it, or as the web API returns it. The oldest comes first."""
    entries = {
        str(entry.get("type")): entry.get("data") for entry in _objects(event.get("entries"))
    }
    errors = _objects(
        _field(event, "exception", "sentry.interfaces.Exception") or entries.get("exception")
    )
    errors = [error for error in errors if error.keys() & {"type", "value", "stacktrace"}]
    threads = _objects(event.get("threads") or entries.get("threads"))
    crashed = next(
        (thread for thread in threads if _field(thread, "crashed") or _field(thread, "current")),
        event,
    )
    stack = crashed.get("stacktrace")
    if not _objects(_field(stack, "frames")) or any(
        _field(error, "stacktrace") for error in errors
    ):
        return errors
    message = _text(event.get("logentry"), "formatted", "message") or _text(event, "message")
    return [*errors[:-1], {**(errors[-1] if errors else {"value": message}), "stacktrace": stack}]


def _sentry_text(event: dict[str, Any], errors: list[dict[str, Any]]) -> str:
    platform = (_text(event, "platform") or "").partition("-")[0]
    is_rust = "rust" in (_text(event.get("sdk"), "name") or "")
    language = "rust" if is_rust else _LANGUAGES.get(platform)
    return render_event(language, [_sentry_error(error, language) for error in reversed(errors)])


def _sentry_error(error: dict[str, Any], language: str | None) -> EventError:
    frames = _objects(_field(error.get("stacktrace"), "frames"))
    name = _text(error, "type")
    if language == "java" and name and "." not in name and (package := _text(error, "module")):
        name = f"{package}.{name}"
    return EventError(
        name, _text(error, "value"), [_sentry_frame(f, language) for f in frames[::-1]]
    )


def _sentry_frame(frame: dict[str, Any], language: str | None) -> EventFrame:
    function, line = _text(frame, "function"), _number(frame, "lineno", "lineNo")
    if language in ("java", "csharp", "go") and function and (module := _text(frame, "module")):
        function = f"{module}.{function}"
    in_app = _field(frame, "in_app", "inApp")
    if in_app is None:
        in_app = is_application(language, _text(frame, "abs_path", "absPath", "filename"), function)
    context = frame.get("context")
    numbered = (
        [pair for pair in context if isinstance(pair, list)] if isinstance(context, list) else []
    )
    source = next((str(pair[-1]) for pair in numbered if pair[:1] == [line]), None)
    file = _text(frame, "filename", "abs_path", "absPath")
    return EventFrame(file, line, function, bool(in_app), _text(frame, "context_line") or source)


def _structlog_error(stack: dict[str, Any]) -> EventError:
    frames = [
        EventFrame(
            file := _text(frame, "filename"),
            _number(frame, "lineno"),
            function := _text(frame, "name"),
            is_application("python", file, function),
            _text(frame, "line"),
        )
        for frame in _objects(stack.get("frames"))
    ]
    return EventError(_text(stack, "exc_type"), _text(stack, "exc_value"), frames[::-1])


def _log4j_chain(thrown: object) -> list[EventError]:
    chain = []
    while isinstance(thrown, dict):
        frames = [
            EventFrame(
                file := _text(frame, "file"),
                _number(frame, "line"),
                function := f"{frame.get('class')}.{frame.get('method')}",
                is_application("java", file, function),
            )
            for frame in _objects(thrown.get("extendedStackTrace"))
        ]
        chain.append(EventError(_text(thrown, "name"), _text(thrown, "message"), frames))
        thrown = thrown.get("cause")
    return chain
