"""Finds assertions that hold whatever the program does."""

import re
from typing import TYPE_CHECKING

from evaluator.answers.syntax import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Each is matched against the whole condition, with its spaces taken out.
_ALWAYS_TRUE = re.compile(
    r"""[Tt]rue | 1
    | (?P<same>.+) (?:===?|<=|>=|is) (?P=same)
    | (?P<equal>.+) \.equals\( (?P=equal) \)
    | (?P<either>.+) (?:ornot|\|\|!) (?P=either)
    | (?P<none>.+) isNoneor (?P=none) isnotNone
    | (?P<some>.+) isnotNoneor (?P=some) isNone
    | (?P<a>.+) ==(?P<b>.+) (?:or|\|\|) (?P=a) !=(?P=b)
    | (?P<c>.+) !=(?P<d>.+) (?:or|\|\|) (?P=c) ==(?P=d)
    | .+ (?:orTrue|\|\|true) | (?:Trueor|true\|\|) .+
    | (?:len\([^()]+\) | [\w.]+\.(?:length|size\(\))) >=0
    | isinstance\(.+,object\)
    """,
    re.VERBOSE,
)
_COMPARED_WITH_ITSELF = re.compile(r"(?:expect|assertThat)\((.+)\)[.\w]+\(\1\)")
_LONGEST = 200


def cannot_fail(operands: list["Node"], assertion: "Node") -> bool:
    texts = [_compact(operand) for operand in operands]
    if len(set(texts)) < len(texts) or _COMPARED_WITH_ITSELF.match(_compact(_chain(assertion))):
        return True
    return len(texts) == 1 and _ALWAYS_TRUE.fullmatch(texts[0]) is not None


def _chain(node: "Node") -> "Node":
    """The whole of `expect(a).toBe(b)`, given its first call."""
    while node.parent and node.parent.children[0] == node:
        node = node.parent
    return node


def _compact(node: "Node") -> str:
    while node.type == "parenthesized_expression":
        node = node.named_children[0]
    return "".join(text_of(node).split())[:_LONGEST]
