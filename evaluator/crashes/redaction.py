"""Masks keys, tokens, passwords and e-mail addresses, and leaves code and line numbers alone."""

import re
from collections.abc import Callable
from typing import Any

from evaluator.crashes.sample import Sample

SECRET = "[REDACTED]"
EMAIL = "[EMAIL]"

# Each pattern starts with a literal, or at the start of a word, which keeps the search linear.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nt])|(?<=%3D)|(?<=%20)|(?<=\dm))"
_ISSUED_TOKENS = {
    "sk-": r"(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}+",
    "sk_": r"(?:live|test)_\w{10,}+",
    "rk_": r"(?:live|test)_\w{10,}+",
    "whsec_": r"\w{16,}+",
    "AKIA": r"[A-Z\d]{16}\b",
    "ASIA": r"[A-Z\d]{16}\b",
    "AIza": r"[\w-]{30,}+",
    "ya29.": r"[\w.-]{20,}+",
    "GOCSPX-": r"[\w-]{20,}+",
    "github_pat_": r"\w{20,}+",
    "glpat-": r"[\w-]{16,}+",
    "xox": r"[abeprs]-[\w-]{10,}+",
    "xapp-": r"\d-[\w-]{10,}+",
    "pypi-": r"Ag[\w-]{30,}+",
    "SG.": r"[\w-]{16,}+\.[\w-]{16,}+",
    "eyJ": r"[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+",
    **dict.fromkeys(
        ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "hf_", "npm_", "gsk_", "xai-", "shpat_"),
        r"[A-Za-z\d]{20,}+",
    ),
}
_ISSUED_TOKEN = re.compile(
    _WORD_START
    + f"(?:{'|'.join(re.escape(start) + rest for start, rest in _ISSUED_TOKENS.items())})"
)
_ISSUED_TOKEN_HINT = re.compile("|".join(map(re.escape, _ISSUED_TOKENS)))
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)"
    r"((?:(?!-----(?:BEGIN|END)).){0,20000}+(?=-----END)|(?:(?:\s|\\n)++[\w+/=]{16,}+)*+)",
    re.DOTALL,
)
_KEY_MATERIAL = re.compile(r"(?:(?<=\\n)|(?<![\w+/=\\]))(?!REDACTED\])[A-Za-z\d+/=]{8,}+")
_URL_PASSWORD = re.compile(
    r"(://[^\s:/'\"]{0,200}+:)(?!\d{1,5}[/?]|[{$%][{(\w]{1,60}[})]?s?@)"
    r"(?:[^\s/'\"]{1,300}|[^\s@'\"]{1,80}+)(?=@[\w\[])"
)
_URL_TOKEN = re.compile(r"(://)[\w-]{20,300}+(?=@\w)")
_WEBHOOK = re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{16,}+")
_AUTHORIZATION = re.compile(r"\b((?:[Bb]earer|Basic|Token) +)([\w.~+/=-]{8,}+)")
_SECRET_WORDS = (
    r"passw(?:or)?d|passphrase|pwd|[_.-]pass|secret|token|credentials?|signature|[?&]sig|[?&]key"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license|master)[_-]?key"
    r"|secret_key_base|session_?id"
)
_SECRET_WORD_HINTS = ("pass", "pwd", "secret", "token", "credential", "sig", "key", "session")
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_SECRET_WORDS})(?P<sign>\\?[\"']?\]?[ \t]{{0,8}}(?::=|=>|[:=])[ \t]{{0,8}})"
    r"(?:(?P<quote>b?\\?[\"'])(?P<quoted>[^\"'\n\\]{1,4000}+)|(?P<bare>[^\s\"'\\&;,()\[\]{}<>]++))",
    re.IGNORECASE,
)
_PASSWORD_OPTION = re.compile(r"(--(?:password|token|api-key|secret) +)(?![-$<\[{])([^\s\"']++)")
_EMAIL = re.compile(
    r"(?:(?<=\\[nt])|(?<![\w.+%-])(?!(?<=\\)[nt]))(?!(?:git|this|return|super)@)"
    r"[\w.+%-]{1,64}+@(?:[^\W_][\w-]{0,62}+\.){1,8}(?P<top>[a-z]{2,24}+|[A-Z]{2,6}+)"
    r"(?![\w(]|:\d+:\d)",
    re.ASCII,
)
_ENCODED_EMAIL = re.compile(r"(?<==)[\w.+-]{1,64}+%40(?:[\w-]{1,63}+\.){1,8}[a-z]{2,24}+")
_FILE_ENDING = re.compile(
    r"[cm]?js|[jt]sx|ts|py|rb|go|java|kt|php|json|css|html|png|jpe?g|svg|gif|webp|vue|t?gz|jar"
    r"|service|socket|timer|bundle|patch"
)
_PLACEHOLDER = re.compile(
    r"[$%<{\[*=]|(?i:none|null|nil|true|false|undefined)$|[A-Z]+(?:_[A-Z]+)+$"
)
_DOTTED_NAME = re.compile(r"[A-Za-z_$@][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)++[:!?]?")


def redact(text: str) -> str:
    """Mask secrets. No line moves, and a second pass changes nothing.

    >>> redact("postgres://shop:hunter2@db/orders refused ann@example.com at commit 9fceb02")
    'postgres://shop:[REDACTED]@db/orders refused [EMAIL] at commit 9fceb02'
    """
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_MATERIAL.sub(SECRET, key[2]), text)
    if _ISSUED_TOKEN_HINT.search(text):
        text = _ISSUED_TOKEN.sub(SECRET, text)
    if "://" in text:
        for pattern in (_URL_PASSWORD, _URL_TOKEN, _WEBHOOK):
            text = pattern.sub(rf"\1{SECRET}", text)
    lowered = text.lower()
    if "bearer " in lowered or "Basic " in text or "Token " in text:
        text = _AUTHORIZATION.sub(_mask_authorization, text)
    if any(hint in lowered for hint in _SECRET_WORD_HINTS):
        text = _PASSWORD_OPTION.sub(_mask_option, _ASSIGNMENT.sub(_mask_assignment, text))
    if "%40" in text:
        text = _ENCODED_EMAIL.sub(EMAIL, text)
    return _EMAIL.sub(_mask_email, text) if "@" in text else text


def redact_sample(sample: Sample) -> Sample:
    """Mask everything that is stored or sent, but for the id and the screenshots."""
    fields: dict[str, Any] = {
        name: _map_texts(getattr(sample, name), redact)
        for name in ("trace", "sources", "question", "metadata")
    }
    if program := sample.reproduction:
        texts = program.model_dump(include={"files", "fixed_files", "environment"})
        fields["reproduction"] = program.model_copy(update=_map_texts(texts, redact))
    if all(value == getattr(sample, name) for name, value in fields.items()):
        return sample
    return sample.changed(**fields)


def _map_texts(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, str):
        if key and re.search(rf"(?:{_SECRET_WORDS})$", key[-40:], re.IGNORECASE):
            return change(f'{key}="{value}').removeprefix(f'{key}="')
        return change(value)
    if isinstance(value, dict):
        return {name: _map_texts(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return value


def _looks_random(value: str) -> bool:
    digits = sum(map(str.isdigit, value))
    capitals = sum(map(str.isupper, value[1:]))
    mixed_case = capitals > len(value) / 4 and not value.isupper()
    return len(value) >= 8 and " " not in value and (0 < digits < len(value) or mixed_case)


def _mask_authorization(match: re.Match[str]) -> str:
    in_header = "authorization" in match.string[max(0, match.start() - 24) : match.start()].lower()
    return match[1] + SECRET if in_header or _looks_random(match[2]) else match[0]


def _mask_option(match: re.Match[str]) -> str:
    return match[0] if match[2].isalpha() else match[1] + SECRET


def _mask_assignment(match: re.Match[str]) -> str:
    if not _is_secret(match):
        return match[0]
    return f"{match['name']}{match['sign']}{match['quote'] or ''}{SECRET}"


def _is_secret(match: re.Match[str]) -> bool:
    """Tells `password=hunter2` from `password=args.password` and `token: string`."""
    name, value = match["name"].lower(), match["quoted"] or match["bare"]
    if _PLACEHOLDER.match(value) or (name == "pwd" and value.startswith("/")):
        return False
    is_password = "pass" in name or name == "pwd"
    weak_values_count = is_password or "secret" in name or name[1:].endswith("key")
    if match["quoted"]:
        is_label = value.lower().strip(" :") == name or value.startswith((" ", ")", ","))
        return not is_label and (_looks_random(value) or (weak_values_count and "?" not in name))
    return _is_bare_secret(match, value, weak_values_count and name not in ("?key", "&key"))


def _is_bare_secret(match: re.Match[str], value: str, weak_values_count: bool) -> bool:
    following = match.string[match.end() : match.end() + 1]
    if following in ("(", "[", "<") or _DOTTED_NAME.fullmatch(value):
        return False
    if re.fullmatch(rf"[a-z_]*{re.escape(match['name'].lower())}\d?", value.lower()):
        return False
    before = match.string[max(0, match.start() - 30) : match.start()]
    is_setting = match["sign"] == "=" and (
        match["name"].isupper() or bool(re.search(r"(?:[?&;]|--|-D)[\w.-]*$", before))
    )
    # An argument in code is followed by a comma or a bracket; a field in a log by a space.
    is_setting |= match["sign"] == "=" and following in ("", " ", '"') and value.isalpha()
    if weak_values_count:
        return is_setting or (len(value) >= 6 and bool(re.search(r"[\d!#%^*+/]", value)))
    return _looks_random(value) or (is_setting and len(value) >= 16)


def _mask_email(match: re.Match[str]) -> str:
    """`render@app.js` is a frame, and what precedes a URL's host is a user name."""
    in_url = match.string.endswith("://", 0, match.start())
    return match[0] if in_url or _FILE_ENDING.fullmatch(match["top"]) else EMAIL
