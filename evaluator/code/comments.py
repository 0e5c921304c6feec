"""Takes out the comments that a fix adds to its tests, since they often explain the bug."""

import re
from collections.abc import Iterator

from evaluator.code.syntax import descendants, grammar_of, is_comment, parse_source, text_of

# These change what a test does, so it must keep them.
_DIRECTIVE = re.compile(
    r"^#!|^//go:|^// ?\+build|^/// <|^.use \w+.;?$|coding[:=]|frozen_string_literal|>>> "
    r"|@(?:ts-|jest-|vitest-|jsx|flow|test\b|dataProvider|expectedException)|// Output:"
)


def without_new_comments(path: str, old_text: str, new_text: str) -> str:
    r"""Every line keeps its number.

    >>> without_new_comments("t.py", "# old\n", "# old\n# why\nf('#')  # so\n")
    "# old\n\nf('#')\n"
    """
    rows = [row.encode() for row in new_text.split("\n")]
    for row, start, end, left in reversed(list(_new_comments(path, old_text, new_text))):
        rows[row] = (rows[row][:start] + left + (b"" if end is None else rows[row][end:])).rstrip()
    return b"\n".join(rows).decode()


def _new_comments(
    path: str, old_text: str, new_text: str
) -> Iterator[tuple[int, int, int | None, bytes]]:
    """For each line of a new comment: its row, its byte range in that row, and what replaces it."""
    grammar = grammar_of(path)
    done = 0
    for node in descendants(parse_source(grammar, new_text)) if grammar else ():
        if node.start_byte < done or not is_comment(node):
            continue
        done, text = node.end_byte, text_of(node).replace("\r", "")
        if text in old_text or _DIRECTIVE.search(text):
            continue
        (first, start), (last, end) = node.start_point, node.end_point
        # A docstring may be all of a body, which cannot be empty.
        is_body = node.parent and all(map(is_comment, node.parent.named_children))
        left = b'""' if is_body and node.type == "expression_statement" else b""
        yield first, start, end if first == last else None, left
        for row in range(first + 1, last + 1):
            yield row, 0, end if row == last else None, b""
