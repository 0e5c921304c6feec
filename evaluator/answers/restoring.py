"""Mapping the names in an answer back to the sample's own."""

import re
from collections.abc import Mapping

NAME = re.compile(r"(?<!\w)[^\W\d]\w*", re.ASCII)

_CODE_BEFORE = re.compile(
    r"(?:\S\.|->|::|[`'\"(\[{$@#:=!*&]|[=+<>,] |\b(?:variable|parameter|argument|property|field|key"
    r"|function|method|class|attribute|typeof|assert|print|log|inspect|if|not|of|in|whether"
    r"|that) )\Z",
    re.IGNORECASE,
)
_CODE_AFTER = re.compile(
    r"\??\.\w|->|::|[`\"(\[\])}=]|'(?!s\b)| [=!<>+*/]|[^\x00-\x7f]| (?:variable|parameter|argument"
    r"|property|field|key|function|method|class|attribute|object|array|(?:is|was|being) (?:not )?"
    r"(?:undefined|defined|null|None|nil|NaN|empty|missing))\b"
)
_CONTEXT = 24


def swap_names(text: str, names: Mapping[str, str]) -> str:
    """Replace every whole identifier that `names` has, all at once."""
    return NAME.sub(lambda name: names.get(name[0], name[0]), text) if names else text


def restore_names(text: str, renaming: Mapping[str, str]) -> str:
    """Restore the sample's names in text that may be prose.

    A shown name that is also an ordinary word is restored only where it is used as a name.

    >>> restore_names("The user sent no user.profile", {"user": "event", "profile": "body"})
    'The user sent no event.body'
    """

    def restore(name: re.Match[str]) -> str:
        known = name[0] in renaming
        return renaming[name[0]] if known and is_used_as_name(name) else name[0]

    return NAME.sub(restore, text) if renaming else text


def is_used_as_name(name: re.Match[str]) -> bool:
    word, text = name[0], name.string
    if not word.isalpha() or not word[1:].islower() or word == text.strip():
        return True
    before = text[max(0, name.start() - _CONTEXT) : name.start()]
    if word[0].isupper() and before.rstrip()[-1:] not in ("", ".", "!", "?"):
        return True
    return bool(_CODE_BEFORE.search(before) or _CODE_AFTER.match(text, name.end()))
