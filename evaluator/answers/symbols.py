"""The many spellings of a function's name, brought to one."""

import re

CONSTRUCTOR = "constructor"

_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" \[as [^\]]*\]", ""),
        (r"^(?:async |get |set |(?:block|rescue|ensure)(?: \(\d+ levels\))? in )+", ""),
        (r"^new ([\w$.]+).*", rf"\1.{CONSTRUCTOR}"),
        (r"<init>|\.ctor\b", CONSTRUCTOR),
        (r"\(\*?(\w+)(?:\[[^\]]*\])?\)\.", r"\1."),  # a Go receiver
        (r"(?<!operator)\(.*", ""),
        (r"lambda\$(\w+)\$\d+", r"\1"),  # a Java lambda, which belongs to its method
        (r"(?:<>c\w*\.)?<(\w+)>[bdg]__.*", r"\1"),  # a C# lambda or state machine
        (r"(?:\.func\d+(?:\.\d+)*|::\{\{closure\}\}|::h[0-9a-f]{16}|\$lambda[-$\d]+|/<)+$", ""),
        (r"^<([\w:]+)[^ ]* as [^ ]*>::", r"\1::"),  # a Rust trait method
        (r"(?<=\w)(?:::)?(?:<.*>|\[[^\]]*\]|`\d+)", ""),  # type arguments
    )
)
_SEPARATOR = re.compile(r"::|->|[.#/\\+]|(?<=\w)\$(?=\w)")
_NAME = re.compile(r"operator\W+|(?!\d)[\w$~]+[?!=]?")
_RECEIVERS = frozenset(
    ("Object", "Module", "Function", "Runtime", "exports", "module", "prototype", "self", "this")
)


def name_parts(symbol: str) -> tuple[str, ...]:
    """A function's scopes and name, or nothing if it has no name.

    >>> name_parts("main.(*Cart).Total.func1")
    ('main', 'Cart', 'Total')
    >>> name_parts("Object.<anonymous>")
    ()
    """
    for pattern, replacement in _REWRITES:
        symbol = pattern.sub(replacement, symbol)
    *scopes, name = _SEPARATOR.split(symbol.strip())
    if not _NAME.fullmatch(name):
        return ()
    if scopes and scopes[-1] == name and name[0].isupper():
        name = CONSTRUCTOR
    return (
        *(scope for scope in scopes if _NAME.fullmatch(scope) and scope not in _RECEIVERS),
        name,
    )
