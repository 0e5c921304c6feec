"""How a crash was read and what would be sent about it, as JSON and as text."""

import json
from collections.abc import Sequence
from typing import Any

from evaluator.assistants.kinds import kind_of
from evaluator.assistants.own import own_request
from evaluator.crashes.logs import identify
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.runners import failing_tests
from evaluator.crashes.sample import Sample, line_count
from evaluator.crashes.trace import Frame
from evaluator.prompts.prompt import Prompt
from evaluator.reporting.words import counted
from evaluator.setups.setup import Setup

Request = tuple[Setup, Prompt]

_MOST_LISTED = 30


def inspection(samples: Sequence[Sample], requests: Sequence[Request]) -> dict[str, Any]:
    """Describes the last sample. The top-level prompt is the first setup's."""
    sample = samples[-1]
    sent = [_request_json(*request) for request in requests]
    return {
        **_crash_json(sample),
        "trace": sample.trace,
        "sources": _shown_ranges(sample),
        "prompt": sent[0]["prompt"],
        "trimmed": sent[0]["trimmed"],
        "setups": sent,
        "crashes": [_crash_json(each) for each in samples],
    }


def inspection_text(samples: Sequence[Sample], requests: Sequence[Request]) -> str:
    sections = [_crash_list(samples)] if len(samples) > 1 else []
    sections += [_facts(samples[-1]), _frame_list(parse_trace(samples[-1].trace).frames)]
    for setup, prompt in requests:
        title = f"Sent to {setup.name}" if len(requests) > 1 else "Sent"
        note = f" (trimmed: {prompt.trimmed})" if prompt.trimmed else ""
        sections.append(f"{title}{note}:\n\n{_sent_text(setup, prompt)}")
    return "\n\n".join(filter(None, sections))


def _crash_json(sample: Sample) -> dict[str, Any]:
    parsed = parse_trace(sample.trace)
    return {
        "id": sample.id,
        "fingerprint": sample.fingerprint,
        "occurrences": _occurrences(sample),
        "language": parsed.language,
        "error_type": parsed.error_type,
        "message": parsed.message,
        "origin": parsed.origin and {"file": parsed.origin.file, "line": parsed.origin.line},
        "tests": list(_tests(sample)),
        "test_name": _test_name(sample),
        "frames": [
            {"file": f.file, "line": f.line, "function": f.function, "in_app": f.in_app}
            for f in parsed.frames
        ],
    }


def _tests(sample: Sample) -> tuple[str, ...]:
    return sample.tests or failing_tests(sample.trace)


def _test_name(sample: Sample) -> str | None:
    """A JavaScript runner takes a file, so the test's own name comes from the failure's title."""
    is_script = parse_trace(sample.trace).language == "javascript"
    return identify(sample.trace).test if is_script else next(iter(_tests(sample)), None)


def _occurrences(sample: Sample) -> int | None:
    count = sample.metadata.get("occurrences")
    return count if sample.fingerprint and isinstance(count, int) else None


def _shown_ranges(sample: Sample) -> dict[str, Any]:
    return {
        path: sample.excerpts.get(path, ((1, line_count(text)),))
        for path, text in sample.sources.items()
    }


def _request_json(setup: Setup, prompt: Prompt) -> dict[str, Any]:
    return {
        "setup": setup.name,
        "prompt": _sent_text(setup, prompt),
        "schema": prompt.schema,
        "trimmed": prompt.trimmed,
    }


def _sent_text(setup: Setup, prompt: Prompt) -> str:
    if kind_of(setup.model).makes_own_requests:
        return json.dumps(own_request(setup, prompt), indent=2, ensure_ascii=False)
    return "\n\n".join(f"[{m['role']}]\n{_content_text(m['content'])}" for m in prompt.messages)


def _content_text(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "[a screenshot]") for part in content)


def _crash_list(samples: Sequence[Sample]) -> str:
    lines = [f"{counted(len(samples), 'crash')}; the last is described below."]
    if len(samples) > _MOST_LISTED:
        lines.append(f"  ... {len(samples) - _MOST_LISTED:,} more, which --json lists")
    for sample in samples[-_MOST_LISTED:]:
        count = _occurrences(sample) or 1
        lines.append(f"  {sample.id}" + (f" ({count:,} times)" if count > 1 else ""))
    return "\n".join(lines)


def _facts(sample: Sample) -> str:
    parsed = parse_trace(sample.trace)
    message = (parsed.message or "").partition("\n")[0][:200]
    sources = [
        f"{path} (lines {', '.join(f'{start}-{end}' for start, end in ranges)})"
        for path, ranges in _shown_ranges(sample).items()
    ]
    tests = dict.fromkeys([_test_name(sample), *_tests(sample)])
    no_origin = "no frame is the application's" if parsed.frames else "no stack"
    facts = {
        "Crash": sample.id,
        "Language": parsed.language or "unknown",
        "Error": ": ".join(filter(None, (parsed.error_type, message))) or "unknown",
        "Origin": _place(parsed.origin) if parsed.origin else no_origin,
        "Test": ("\n" + " " * 10).join(filter(None, tests)),
        "Sources": ("\n" + " " * 10).join(sources) or "none; --repo DIR attaches them",
    }
    return "\n".join(f"{label:<10}{value}" for label, value in facts.items() if value)


def _frame_list(frames: Sequence[Frame]) -> str:
    if not frames:
        return ""
    lines = [f"  {'*' if frame.in_app else ' '} {_place(frame)}" for frame in frames]
    if len(lines) > 2 * _MOST_LISTED:
        lines[_MOST_LISTED:-_MOST_LISTED] = [f"    ... {len(lines) - 2 * _MOST_LISTED:,} more"]
    return "\n".join(["Frames (* is the application's):", *lines])


def _place(frame: Frame) -> str:
    place = ":".join(str(part) for part in (frame.file, frame.line) if part)
    return " in ".join(filter(None, (place, frame.function))) or "unknown"
