"""Reads a Sentry event, as an SDK sends it or as the web API returns it.

Only its errors, frames and message are taken. The user, the request and the variables are not.
"""

import re
from collections import defaultdict
from typing import Any

from evaluator.crashes.languages.event import EventError, EventFrame, render_event
from evaluator.crashes.languages.libraries import is_application, is_pseudo_file
from evaluator.crashes.unwrapping.events import Event, field_of, number_of, objects_in, text_of
from evaluator.crashes.unwrapping.stream import Code
from evaluator.inputs import limits
from evaluator.inputs.text import without_lone_surrogates

_Object = dict[str, Any]

_LANGUAGES = {
    **{name: name for name in ("python", "javascript", "java", "go", "rust", "csharp", "ruby")},
    **dict.fromkeys(("native", "c", "cocoa", "objc"), "native"),
    "php": "php",
    "node": "javascript",
    "dotnet": "csharp",
    "android": "java",
    "groovy": "java",
}
_EVENT_ID = re.compile(r"[\da-fA-F]{32}")
_SPELLED_EVENT = re.compile(
    r'"(?:event_id|eventID)"\s*+:\s*+"[\da-fA-F]{32}"|"logentry"\s*+:\s*+\{'
    r'|"name"\s*+:\s*+"sentry\.'
)
_CAUSE_SOURCES = ("__cause__", "__context__", "cause", "InnerException")
_PLACEHOLDER = re.compile(r"%(?:\((\w++)\))?[sdrif@]|\{\d?\}")
_HEXADECIMAL = re.compile(r"0x[\da-fA-F]{1,16}")


def looks_like_event(text: str) -> bool:
    """Whether JSON that could not be read, such as a cut-off event, is Sentry's."""
    return text.lstrip()[:1] in ("{", "[") and bool(_SPELLED_EVENT.search(text))


def read_sentry(event: _Object) -> Event | None:
    entries = {text_of(item, "type"): item.get("data") for item in objects_in(event.get("entries"))}
    given = field_of(event, "exception", "sentry.interfaces.Exception") or entries.get("exception")
    errors = [item for item in objects_in(given) if item.keys() & {"type", "value", "stacktrace"}]
    threads = objects_in(event.get("threads") or entries.get("threads"))
    loose_stack = _crashed_stack(threads) or event.get("stacktrace") or entries.get("stacktrace")
    message = _message(event, entries.get("message"))
    if not errors and not _frames(loose_stack):
        return Event(message) if message and _is_sentrys(event) else None
    errors = _with_stacks(errors or [{"value": message}], threads, loose_stack)
    platform = (text_of(event, "platform") or "").partition("-")[0]
    is_rust = "rust" in (text_of(event.get("sdk"), "name") or "")
    reader = _ErrorTree(errors, "rust" if is_rust else _LANGUAGES.get(platform))
    return Event(render_event(reader.language, reader.chain(len(errors) - 1)), reader.code)


def _is_sentrys(event: _Object) -> bool:
    """Many loggers write a `message` too, one for each line."""
    event_id = text_of(event, "event_id", "eventID") or ""
    return bool(
        _EVENT_ID.fullmatch(event_id.replace("-", "") if "platform" in event else event_id)
        or isinstance(field_of(event, "logentry", "sentry.interfaces.Message"), dict)
        or (text_of(event.get("sdk"), "name") or "").startswith(("sentry", "raven"))
    )


def _message(event: _Object, from_api: object) -> str | None:
    entry = field_of(event, "logentry", "sentry.interfaces.Message") or from_api
    entry = entry or event.get("message")
    if not isinstance(entry, dict):
        return entry.strip() if isinstance(entry, str) else None
    if formatted := text_of(entry, "formatted"):
        return formatted
    params = entry.get("params")
    in_order = iter(params if isinstance(params, list) else ())

    def value(placeholder: re.Match[str]) -> str:
        found = field_of(params, placeholder[1]) if placeholder[1] else next(in_order, None)
        return placeholder[0] if found is None else str(found)[:1000]

    return _PLACEHOLDER.sub(value, text_of(entry, "message") or "")


def _frames(stack: object) -> list[_Object]:
    return objects_in(field_of(stack, "frames"))


def _crashed_stack(threads: list[_Object]) -> object:
    """`current` marks the thread that reported, which may be a watchdog's."""
    marked = (item for mark in ("crashed", "current", "main") for item in threads if item.get(mark))
    return field_of(next(marked, threads[0] if len(threads) == 1 else None), "stacktrace")


def _with_stacks(errors: list[_Object], threads: list[_Object], loose: object) -> list[_Object]:
    """An error's stack may be filed under its thread. The reported error comes last."""
    by_id = {text_of(thread, "id"): thread.get("stacktrace") for thread in threads}
    by_id.pop(None, None)
    placed = []
    for error in reversed(errors):
        if not _frames(error.get("stacktrace")):
            error = error | {"stacktrace": by_id.pop(text_of(error, "thread_id", "threadId"), None)}
        placed.append(error)
    if not any(_frames(error.get("stacktrace")) for error in placed):
        placed[0] = placed[0] | {"stacktrace": loose}
    placed.reverse()
    return sorted(placed, key=lambda item: number_of(item.get("mechanism"), "exception_id") == 0)


class _ErrorTree:
    """Errors name their parents by id. Without ids, each is the cause of the one after it."""

    def __init__(self, errors: list[_Object], language: str | None) -> None:
        self.language = language
        self.code: Code = {}
        self._errors = errors
        self._children: defaultdict[int, list[int]] = defaultdict(list)
        ids = [number_of(error.get("mechanism"), "exception_id") for error in errors]
        known = {ids[-1]: len(errors) - 1}
        effect = len(errors) - 1
        # A parent has a lower id than its children, so this order admits no cycle.
        for at in sorted(range(len(errors) - 1), key=lambda at: (ids[at] or 0, -at)):
            mechanism = errors[at].get("mechanism")
            parent_id = number_of(mechanism, "parent_id")
            parent = effect if parent_id is None else known.get(parent_id, len(errors) - 1)
            self._children[parent].append(at)
            known.setdefault(ids[at], at)
            effect = effect if text_of(mechanism, "type") == "suppressed" else at

    def chain(self, at: int, depth: int = 0) -> list[EventError]:
        if depth > limits.MAX_NESTING:
            raise limits.too_deep("a Sentry event's group")
        chain, causes = [], [at]
        while causes:
            error, children = self._errors[causes[0]], self._children[causes[0]]
            related = defaultdict(list)
            for child in children:
                related[self._relation(error, self._errors[child])].append(child)
            causes = related["cause"]
            if len(causes) > 1:  # Siblings, though their parent is not marked as a group.
                related["member"], causes = related["member"] + causes, []
            frames = [self._frame(frame) for frame in _frames(error.get("stacktrace"))[::-1]]
            members, suppressed = (
                [self.chain(child, depth + 1) for child in related[relation]]
                for relation in ("member", "suppressed")
            )
            message = text_of(error, "value")
            chain.append(EventError(self._name(error), message, frames, members, suppressed))
        return chain

    def _relation(self, parent: _Object, child: _Object) -> str:
        mechanism = child.get("mechanism")
        source = text_of(mechanism, "source") or ""
        if text_of(mechanism, "type") == "suppressed" or source.lower().startswith("suppressed"):
            return "suppressed"
        # Java has no groups, but an error that holds suppressed ones may be marked as one.
        if source in _CAUSE_SOURCES or self.language == "java":
            return "cause"
        is_group = field_of(parent.get("mechanism"), "is_exception_group")
        return "member" if is_group or source.endswith("]") else "cause"

    def _name(self, error: _Object) -> str | None:
        name, package = text_of(error, "type"), text_of(error, "module")
        is_short = self.language == "java" and name and "." not in name
        return f"{package}.{name}" if is_short and package else name

    def _frame(self, frame: _Object) -> EventFrame:
        function, line = text_of(frame, "function", "symbol"), number_of(frame, "lineno", "lineNo")
        module = text_of(frame, "module")
        if self.language in ("java", "csharp", "go") and function and module:
            function = f"{module}.{function}"
        file = text_of(frame, "filename", "abs_path", "absPath")
        path = text_of(frame, "abs_path", "absPath", "filename")
        if not file and self.language not in ("java", "csharp"):
            file = path = text_of(frame, "package")
        in_app = field_of(frame, "in_app", "inApp")
        if in_app is None or is_pseudo_file(file or ""):
            in_app = is_application(self.language, path, function)
        context = _context(frame, line) if line else {}
        if in_app and file and len(context) > 1:
            self.code.setdefault(without_lone_surrogates(file), {}).update(context)
        source = text_of(frame, "context_line") or context.get(line or 0)
        return EventFrame(file, line, function or _address(frame), bool(in_app), source)


def _address(frame: _Object) -> str | None:
    """From the start of the image where that is known, since the rest differs in every run."""
    address = text_of(frame, "instruction_addr", "instructionAddr") or ""
    image = text_of(frame, "image_addr", "imageAddr") or ""
    if _HEXADECIMAL.fullmatch(address) and _HEXADECIMAL.fullmatch(image):
        return f"{int(address, 16) - int(image, 16):+#x}"
    return address or None


def _context(frame: _Object, line: int) -> dict[int, str]:
    def listed(key: str) -> list[Any]:
        return value if isinstance(value := frame.get(key), list) else []

    numbered = [pair for pair in listed("context") if isinstance(pair, list) and len(pair) == 2]
    if isinstance(failing := frame.get("context_line"), str):
        before = listed("pre_context")
        texts = [*before, failing, *listed("post_context")]
        numbered += [[number, text] for number, text in enumerate(texts, line - len(before))]
    return {
        number: without_lone_surrogates(str(text or "")).rstrip("\r\n").replace("\n", " ")
        for number, text in numbered
        if type(number) is int and number > 0
    }
