"""Normalises the many spellings of a function's name and parameters."""

import re

CONSTRUCTOR = "constructor"

_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" \[as [^\]]*\]", ""),
        (r"^(?:async |get |set |(?:block|rescue|ensure)(?: \(\d+ levels\))? in )+", ""),
        (r"^new ([\w$.]+).*", rf"\1.{CONSTRUCTOR}"),
        (r"<init>|\.ctor\b", CONSTRUCTOR),
        (r"<clinit>", "clinit"),
        (r"^([a-z_][a-z\d_.]*)\.__init__(?=\.\w)", r"\1"),  # a Python package's own module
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
_SCOPE = re.compile(r"(?!\d)[\w$~-]+[?!=]?")
_ARGUMENTS = re.compile(r"(?<=[\w>\]])\((.*)\)", re.DOTALL)
_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>|(?<=\w)\[[^\[\]]*\w[^\[\]]*\]")
_MODIFIERS = re.compile(r"@[\w.]+(?:\([^()]*\))?|\b(?:final|const|params|vararg|struct)\s")
_PARAMETER = re.compile(
    r"(?:[\w$]+(?:\.|::|\$))*(?P<type>(?:(?:unsigned|signed|ref|out) )?[\w$]+)\??"
    r"(?P<marks>(?:\s*(?:\[\]|[*&]))*)\s*(?P<name>[\w$]+)?(?P<array>(?:\[\])*)"
)
_PRIMITIVES = frozenset(
    """boolean bool byte sbyte char short ushort int uint long ulong float double decimal string
    object size_t""".split()  # noqa: SIM905
)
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
        *(scope for scope in scopes if _SCOPE.fullmatch(scope) and scope not in _RECEIVERS),
        name,
    )


def parameter_types(symbol: str) -> tuple[str, ...] | None:
    """A signature's types, without packages, generics and names. None if it gives no types.

    >>> parameter_types("Cart.add(final java.util.List<Item> items, int... counts)")
    ('List', 'int[]')
    >>> parameter_types("Cart.add(self, items)"), parameter_types("add()")
    (None, None)
    """
    arguments = _ARGUMENTS.search(symbol)
    if not arguments:
        return None
    # Prose writes `add()` for any function of that name.
    if not arguments[1].strip() and len(name_parts(symbol)) < 2:
        return None
    return declared_types(arguments[1])


def declared_types(parameters: str) -> tuple[str, ...] | None:
    """The types in the text between a function's parentheses."""
    text, nested = _MODIFIERS.sub("", parameters).replace("...", "[] "), 1
    while nested:
        text, nested = _TYPE_ARGUMENTS.subn("", text)
    if not text.strip():
        return ()
    types = []
    for given in text.split(","):
        declared = given.partition("=")[0].strip()
        typed_after_name = re.match(r"\w+\s*:(?!:)\s*", declared)
        found = _PARAMETER.fullmatch(declared, typed_after_name.end() if typed_after_name else 0)
        if not found:
            return None
        kind = found["type"]
        is_alone = found[0] == declared == kind
        if is_alone and not kind[0].isupper() and kind not in _PRIMITIVES:
            return None
        types.append(kind + "".join(found["marks"].split()) + found["array"])
    return tuple(types)
