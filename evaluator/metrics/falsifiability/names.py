"""Decides which of a step's words tie it to the crash."""

import re

from evaluator.metrics.falsifiability.vocabulary import BUILT_IN, GENERIC

_TOKEN = re.compile(r"[A-Za-z_$][\w$]*(?:[./\\-][\w$]+)*", re.ASCII)
_SHAPED_LIKE_CODE = re.compile(r"[_$./\\\d]|[a-z][A-Z]")
_PLAIN = re.compile(r".|[a-z]{4,}(?:ed|ly)")
_ERROR_TYPE = re.compile(r".*(?:Error|Exception)")
_FILE = re.compile(
    r".+\.(?:[cm]?[jt]sx?|py|java|kt|go|rs|rb|php|cs|c|cpp|h|ya?ml|toml|json|xml|csv|txt)"
)


def is_own(name: str, identifiers: frozenset[str]) -> bool:
    """A name of this crash, and not one that any program in its language has."""
    return name in identifiers and name not in BUILT_IN and not _ERROR_TYPE.fullmatch(name)


def is_distinctive(name: str, identifiers: frozenset[str]) -> bool:
    """A name of this crash that is unlikely to stand in the step by chance."""
    return is_own(name, identifiers) and not (name.lower() in GENERIC or _PLAIN.fullmatch(name))


def names_in_text(text: str, identifiers: frozenset[str]) -> list[str]:
    """The words, dotted names and paths of some text that belong to the crash."""
    tokens = (token.removeprefix("$") for token in _TOKEN.findall(text))
    return [token for token in tokens if _belongs(token, identifiers)]


def has_foreign_name(text: str, identifiers: frozenset[str]) -> bool:
    return any(
        _SHAPED_LIKE_CODE.search(token) and token not in BUILT_IN and token not in identifiers
        for token in _TOKEN.findall(text)
    )


def _belongs(token: str, identifiers: frozenset[str]) -> bool:
    last = re.split(r"[/\\]", token)[-1]
    if is_distinctive(last, identifiers):
        return True
    root, *members = last.split(".")
    if _FILE.fullmatch(last):
        # A file that the code only mentions is known by its parts.
        return identifiers.issuperset((root, *members))
    if members:
        return is_own(root, identifiers) or any(is_distinctive(m, identifiers) for m in members)
    return any(is_distinctive(part, identifiers) for part in token.split("/"))
