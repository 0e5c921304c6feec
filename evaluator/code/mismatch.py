"""Warns when an attached source is not the revision that crashed."""

import logging
import re
from collections.abc import Container, Sequence

from evaluator.code.symbols import name_parts
from evaluator.code.syntax import outline
from evaluator.common.errors import InputError
from evaluator.crashes.parse import crashes_in
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import Frame, match_path, source_path

_log = logging.getLogger(__name__)
# How pytest, IPython and Rich mark the failing line among its neighbours.
_MARKED = re.compile(r"\s*+(?:>   |-*+> *+\d++ |│ ❱ *+\d++ [│ ]*+)(.*?)[ │]*+$")
_NUMBERED = re.compile(r"\s*+[>❯]? *+(\d++) ?\|(.*)")
_CARET = re.compile(r"\s*+\^++\s*+$")
_COMPARED_CHARACTERS = 60


def warn_of_other_code(sample: Sample, from_checkout: Container[str] = ()) -> None:
    """Compares the lines that the trace prints. With a checkout's files, its function names too."""
    try:
        crashes = crashes_in(sample.trace) if sample.sources else []
    except InputError:
        return
    for crash in crashes[-1:]:
        printed = crash.stream.lines
        frames = {(f.file, f.line): f for f in crash.found.parsed.frames if f.in_app and f.line}
        for frame in frames.values():
            path = match_path(source_path(frame) or "", sample.sources)
            if not (path and frame.line):
                continue
            rows = sample.sources[path].split("\n")
            code = rows[frame.line - 1].strip() if frame.line <= len(rows) else ""
            quote = _quoted_line(frame, printed, crash.found.parsed.origin == frame)
            if quote and not _same_line(quote, code):
                problem = f"the trace prints `{quote[:80]}`, but the source has `{code[:80]}`"
            elif not quote and path in from_checkout and _is_elsewhere(frame, path, sample):
                problem = f"the trace is in {frame.function}, but that line is not"
            else:
                continue
            _log.warning(
                "%s: %s:%d is not the code that crashed: %s. Give the sample's `commit`, or the "
                "sources of that revision.",
                *(sample.id, path, frame.line, problem),
            )
            return


def _quoted_line(frame: Frame, printed: Sequence[str], is_origin: bool) -> str | None:
    own = printed[frame.rows.start : frame.rows.stop]
    if (frame.file or "").endswith(".py"):
        if marked := next(filter(None, map(_MARKED.match, own)), None):
            return marked[1].strip()
        is_plain = own[1:] and re.match(r'[\s|]*+(?:File "|\S.*:\d++: in )', own[0])
        return (
            own[1].strip(" |\t") if is_plain and not own[1].lstrip().startswith("[Prev") else None
        )
    for row, text in enumerate(printed if is_origin else ()):
        numbered = _NUMBERED.match(text)
        if numbered and int(numbered[1]) == frame.line:
            return numbered[2].strip()
        # Node prints the place, its line and a caret above an uncaught error.
        is_heading = text.strip().endswith(f"{frame.file}:{frame.line}")
        if is_heading and _CARET.match("".join(printed[row + 2 : row + 3])):
            return printed[row + 1].strip()
    return None


def _same_line(quote: str, code: str) -> bool:
    """A printer may cut a long line, or change its spaces."""
    quote, code = ("".join(text.split()) for text in (quote, code))
    is_cut = len(quote) > _COMPARED_CHARACTERS or quote.endswith(("…", "..."))
    return quote.strip("….")[:_COMPARED_CHARACTERS] in code if is_cut else quote == code


def _is_elsewhere(frame: Frame, path: str, sample: Sample) -> bool:
    """The file defines the frame's function, but not round its line."""
    name = name_parts(frame.function or "")[-1:]
    functions = outline(path, sample.sources[path])
    namesakes = [function for function in functions if function.parts[-1:] == name]
    here = [function for function in functions if frame.line in function.lines]
    return bool(namesakes and here) and not set(namesakes) & set(here)
