"""Masks a value that its name gives away, as in `password=hunter2`, and leaves code alone."""

import re

SECRET = "[REDACTED]"

_NAMES = (
    r"passw(?:or)?d|passphrase|pwd|[_.-]pass|secret|token|credentials?|signature|[?&]sig"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license|master"
    r"|subscription)[_-]?key|[?&]key|secret_key_base|session_?id|\bsid|authorization"
    r"|(?-i:_KEY)(?<!CACHE_KEY)(?<!PUBLIC_KEY)(?<!PRIMARY_KEY)(?<!OBJECT_KEY)"
)
_HINTS = (
    "pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "sig",
    "key",
    "session",
    "sid",
    "authoriz",
)
_NAME_AT_END = re.compile(rf"(?:{_NAMES})$", re.IGNORECASE)
_SIGN = (
    r": ?(?:str|string) = (?=[\"'])"  # A declaration with a type.
    r"|\\?[\"']?\]?[ \t]{0,8}(?::=|=>|[:=])[ \t]{0,8}"
    r"|(?-i:(?<=[A-Z]))[\"'], (?=[\"'][^\"'\n]{1,200}+[\"']\))"  # A variable's default.
    r"|>(?=[^<>\n]{1,200}+</(?P=name)>)"
)
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_NAMES})(?P<sign>{_SIGN})"
    r"(?:(?P<quote>b?\\?[\"'])(?P<quoted>(?:[^\"'\n\\]|(?<=\w)'(?=\w)){1,4000}+)"
    r"|(?P<bare>[^\s\"'\\&;,()\[\]{}<>]++))",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    r"(?m)^((?:export |[ \t]*+- )?[A-Z_\d]{0,60}(?:PASSWORD|SECRET|SECRET_KEY)=)"
    r"(?=\w*+[@!#%^*&])(?![$%<{\[*])[^\s\"']++(?=\r?$)"
)
_OPTION = re.compile(
    r"(--(?:password|token|api-key|secret) +|\bcurl [^\n]{0,200}?(?:-u|--user) [\w.@-]++:)"
    r"(?![-$<\[{])([^\s\"']++)"
)
_AUTHORIZATION = re.compile(r"\b((?:[Bb]earer|Basic|Token|Api-?Key) +)([\w.~+/=-]{8,}+)")
_PLACEHOLDER = re.compile(
    r"[$%<{\[*=]|(?i:none|null|nil|true|false|undefined)$|[A-Z]+(?:_[A-Z]+)+$"
)
_SENTENCE = re.compile(r"[A-Z][a-z]*+(?:,? [a-z]++){2,}+[.!]?")
_DOTTED_NAME = re.compile(r"[A-Za-z_$@][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)++[:!?]?")
# Words, and the terms of the trade that hold a digit.
_NAME_IN_CODE = re.compile(
    r"(?:(?i:(?:u?int|utf|base|b|sha|aes)(?:8|16|32|64|256|512)|md5|oauth2|auth0|x509)"
    r"|[A-Z]?[a-z]{2,}+|_)++"
)


def mask_named_secrets(text: str) -> str:
    lowered = text.lower()
    if any(hint in lowered for hint in ("bearer ", "basic ", "token ", "key ")):
        text = _AUTHORIZATION.sub(_mask_authorization, text)
    if "PASSWORD=" in text or "SECRET" in text:
        text = _VARIABLE.sub(rf"\1{SECRET}", text)
    if any(hint in lowered for hint in _HINTS):
        text = _ASSIGNMENT.sub(_mask_assignment, text)
    return _OPTION.sub(_mask_option, text) if "--" in text or "curl " in text else text


def is_secret_name(name: str) -> bool:
    return bool(name and _NAME_AT_END.search(name[-40:]))


def _looks_random(value: str) -> bool:
    digits = sum(map(str.isdigit, value))
    capitals = sum(map(str.isupper, value[1:]))
    mixed_case = capitals > len(value) / 4 and not value.isupper()
    return len(value) >= 8 and " " not in value and (0 < digits < len(value) or mixed_case)


def _mask_authorization(match: re.Match[str]) -> str:
    """`Bearer undefined` is often the very fault."""
    in_header = "authorization" in match.string[max(0, match.start() - 24) : match.start()].lower()
    is_secret = (in_header or _looks_random(match[2])) and not _PLACEHOLDER.match(match[2])
    return match[1] + SECRET if is_secret else match[0]


def _mask_option(match: re.Match[str]) -> str:
    return match[0] if match[2].isalpha() and match[1].endswith(" ") else match[1] + SECRET


def _mask_assignment(match: re.Match[str]) -> str:
    if not _is_secret(match):
        return match[0]
    return f"{match['name']}{match['sign']}{match['quote'] or ''}{SECRET}"


def _is_secret(match: re.Match[str]) -> bool:
    """Tells `password=hunter2` from `password=args.password` and `token: string`."""
    name, value = match["name"].lower(), match["quoted"] or match["bare"]
    if _PLACEHOLDER.match(value) or (name == "pwd" and value.startswith("/")):
        return False
    if name in ("_key", "sid", "authorization"):  # These mostly name what is no secret.
        is_unbroken = bool(re.search(r"[A-Za-z\d]{16}", value))
        return is_unbroken and _looks_random(value) and not _is_code(match, value)
    is_password = "pass" in name or name == "pwd"
    weak_values_count = is_password or "secret" in name or name[1:].endswith("key")
    if match["quoted"]:
        is_label = value.lower().strip(" :") == name or value.startswith((" ", ")", ","))
        if is_label or _SENTENCE.fullmatch(value):
            return False
        return _looks_random(value) or (weak_values_count and "?" not in name)
    return _is_bare_secret(match, value, weak_values_count and name not in ("?key", "&key"))


def _is_code(match: re.Match[str], value: str) -> bool:
    following = match.string[match.end() : match.end() + 1]
    return following in ("(", "[") or bool(_DOTTED_NAME.fullmatch(value))


def _is_bare_secret(match: re.Match[str], value: str, weak_values_count: bool) -> bool:
    if match["sign"] == ">":
        return weak_values_count or _looks_random(value)
    following = match.string[match.end() : match.end() + 1]
    if following == "<" or _is_code(match, value):
        return False
    if re.fullmatch(rf"[a-z_]*{re.escape(match['name'].lower())}\d?", value.lower()):
        return False
    before = match.string[max(0, match.start() - 30) : match.start()]
    is_setting = match["sign"] == "=" and (
        match["name"].isupper() or bool(re.search(r"(?:[?&;]|--|-D)[\w.-]*$", before))
    )
    # An argument in code is followed by a comma or a bracket; a field in a log by a space.
    is_setting |= match["sign"] == "=" and following in ("", " ", '"') and value.isalpha()
    if not is_setting and _NAME_IN_CODE.fullmatch(value):
        return False
    if weak_values_count:
        return is_setting or (len(value) >= 6 and bool(re.search(r"[\d!#%^*+/]", value)))
    return _looks_random(value) or (is_setting and len(value) >= 16)
