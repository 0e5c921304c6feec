"""Masks keys, tokens, passwords and e-mail addresses, and leaves code and line numbers alone."""

import re
from typing import Any

from evaluator.crashes.named_secrets import SECRET, is_secret_name, mask_named_secrets
from evaluator.crashes.sample import Sample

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
_WEBHOOK = re.compile(
    r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/|api\.telegram\.org/bot\d++:)"
    r"[\w/-]{16,}+"
)
_DSN_PASSWORD = re.compile(r"(?<![\w-])([\w-]{1,64}+:)(?![{$%])[^\s'\"]{1,80}(?=@tcp\()")
# Accented Latin letters only: scripts that write no spaces would be masked with the address.
_LETTER = r"\wÀ-ÖØ-öø-ž"
_EMAIL = re.compile(
    rf"(?:(?<=\\[nt])|(?<![{_LETTER}.+%-])(?!(?<=\\)[nt]))(?!(?:git|this|return|super)@)"
    rf"[{_LETTER}.+%-]{{1,64}}+@(?:(?!_)[{_LETTER}][{_LETTER}-]{{0,62}}+\.){{1,8}}"
    r"(?P<top>[a-z]{2,24}+|[A-Z]{2,6}+|Com|Org|Net|Edu)(?![\w(]|[\w.-]*+:(?:\d+:\d|~))",
    re.ASCII,
)
_ENCODED_EMAIL = re.compile(r"(?<==)[\w.+-]{1,64}+%40(?:[\w-]{1,63}+\.){1,8}[a-z]{2,24}+")
_FILE_ENDING = re.compile(
    r"[cm]?js|[jt]sx|ts|py|rb|go|java|kt|php|json|css|html|png|jpe?g|svg|gif|webp|vue|t?gz|jar"
    r"|service|socket|timer|bundle|patch"
)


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
    if "@tcp(" in text:
        text = _DSN_PASSWORD.sub(rf"\1{SECRET}", text)
    text = mask_named_secrets(text)
    if "%40" in text:
        text = _ENCODED_EMAIL.sub(EMAIL, text)
    return _EMAIL.sub(_mask_email, text) if "@" in text else text


def redact_sample(sample: Sample) -> Sample:
    """Mask everything that is stored or sent, but for the id and the screenshots."""
    fields: dict[str, Any] = {
        name: _redacted(getattr(sample, name))
        for name in ("trace", "sources", "question", "metadata")
    }
    if program := sample.reproduction:
        texts = program.model_dump(include={"files", "fixed_files", "environment"})
        fields["reproduction"] = program.model_copy(update=_redacted(texts))
    if all(value == getattr(sample, name) for name, value in fields.items()):
        return sample
    return sample.changed(**fields)


def _redacted(value: Any, key: str = "") -> Any:
    if isinstance(value, str):
        label = f'{key}="' if is_secret_name(key) else ""
        return redact(label + value).removeprefix(label)
    if isinstance(value, dict):
        return {name: _redacted(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return value


def _mask_email(match: re.Match[str]) -> str:
    """`render@app.js` is a frame, and what precedes a URL's host is a user name."""
    in_url = match.string.endswith("://", 0, match.start())
    return match[0] if in_url or _FILE_ENDING.fullmatch(match["top"]) else EMAIL
