"""The root-cause categories that apply unless a sweep brings its own, and their spelling."""

import re
from collections.abc import Collection
from unicodedata import normalize

DEFAULT_CATEGORIES: dict[str, str] = {
    "input_validation": "missing, empty or malformed data from outside is used without a check",
    "async_handling": "a promise, callback or coroutine is not awaited or runs in the wrong order",
    "environment_dependency": "a package, version, file, variable or setting differs or is absent",
    "type_misuse": "the code treats a value as a type or shape that it does not have",
    "resource_contention": "threads or processes compete for, or use up, a lock, pool or memory",
    "other": "none of these, such as a logic error",
}


def spelling(name: str) -> str:
    """A name without its letter case, or the choice between spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", normalize("NFKC", name)).casefold()


def category_named(text: str, categories: Collection[str]) -> str | None:
    """The one category that the text spells, if any.

    >>> category_named("Type Misuse", DEFAULT_CATEGORIES), category_named("typo", ["type"])
    ('type_misuse', None)
    """
    if text in categories:
        return text
    meant = [name for name in categories if spelling(name) == spelling(text)]
    return meant[0] if len(meant) == 1 else None
