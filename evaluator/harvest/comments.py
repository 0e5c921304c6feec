"""Takes out the comments that a fix adds to its tests, since they often explain the bug."""

import re
from collections.abc import Iterator

from evaluator.code.syntax import descendants, grammar_of, is_comment, parse_source, text_of

# What a test runner prints before a line of source.
_GUTTER = re.compile(r"\s*+(?:[>❯]\s++)?(?:\d++ ?\|\s*+)?")


def without_new_comments(path: str, old_text: str, new_text: str) -> str:
    r"""Every line keeps its number.

    >>> without_new_comments("t.py", "# old\n", "# old\n# why\nf('#')  # so\n")
    "# old\n\nf('#')\n"
    """
    rows = [row.encode() for row in new_text.split("\n")]
    for row, start, end in reversed(list(_new_comments(path, old_text, new_text))):
        rows[row] = (rows[row][:start] + (b"" if end is None else rows[row][end:])).rstrip()
    return b"\n".join(rows).decode()


def _new_comments(path: str, old_text: str, new_text: str) -> Iterator[tuple[int, int, int | None]]:
    """For each line of a new comment: its row, and the byte range in that row."""
    grammar = grammar_of(path)
    done = 0
    for node in descendants(parse_source(grammar, new_text)) if grammar else ():
        if node.start_byte >= done and is_comment(node) and text_of(node) not in old_text:
            (first, start), (last, end), done = node.start_point, node.end_point, node.end_byte
            for row in range(first, last + 1):
                yield row, start if row == first else 0, end if row == last else None


def as_if_printed(trace: str, ran: str, shown: str) -> str:
    """The trace, with each line that it quotes of the source `ran` as that line is in `shown`."""
    pairs = zip(ran.split("\n"), shown.split("\n"), strict=True)
    changed = {old.strip(): new.strip() for old, new in pairs if old != new and old.strip()}
    lines = []
    for line in trace.split("\n"):
        code = _GUTTER.sub("", line, count=1)
        if code not in changed:
            lines.append(line)
        elif changed[code]:
            lines.append(line.removesuffix(code) + changed[code])
    return "\n".join(lines)
