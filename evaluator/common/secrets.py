"""What is secret, and how it is masked in crashes and in all that is stored or printed."""

import json
import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

SECRET = "[REDACTED]"
EMAIL = "[EMAIL]"
_MASK = re.compile("|".join(map(re.escape, (SECRET, EMAIL))))

_NAMES = (
    r"passw(?:or)?d|passphrase|pwd|[_.-]pass|secret|token|credentials?|signature|[?&]sig"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license|master"
    r"|subscription)[_-]?key|[?&]key|secret_key_base|session_?id|\bsid|authorization"
    r"|(?-i:_KEY)(?<!CACHE_KEY)(?<!PUBLIC_KEY)(?<!PRIMARY_KEY)(?<!OBJECT_KEY)"
)
# A field or header name may end in a bare `key`, which in running text is too common to count.
_SECRET_NAME = re.compile(rf"(?:{_NAMES}|(?:^|[-_]|api)key(?:[-_]id)?|(?:^|[-_])sig)$", re.I)
_HARMLESS_NAME = re.compile(r"(?:^|_)(?:(?:eos|bos|pad|unk|stop)_token|cache_key)$", re.I)
# A variable's name may continue after the keyword, as in API_KEY_PROD.
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:secrets?|token|passw(?:or)?d|passphrase|credentials?|webhook"
    r"|(?:api|access|private|signing)_?keys?)(?:_|\d*$)"
    r"|(?:^|_)(?:pat|pw|dsn|auth|jwt|bearer|cookie|creds|auth_(?:sock|config|header))$",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"://[^\s:/]*:([^\s/]+)@")
_PATH = re.compile(r"(?:/|~/|\.\.?/)(?![A-Za-z\d+/]{31,}=*$)|\.[\w.-]+/")
_SHORTEST_VALUE = 16
"""A shorter value is masked only if it looks random, since `postgres` or `test` is a word too."""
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
_PLAIN_PASSWORD = re.compile(r"(?m)((?i:passw(?:or)?d|passphrase): {1,8}+)([a-z]{4,64}+)(?=\r?$)")
_NO_PASSWORD = re.compile(
    r"\w*(?:pass|pwd)\w*|string|text|bytes|number|bool(?:ean)?|object|symbol|unknown|never|value"
    r"|none|null|true|false|undefined|required|optional|missing|empty|blank|unset|invalid|incorrect"
    r"|wrong|weak|expired|mismatch|denied|rejected|failed|error"
)
_OPTION = re.compile(
    r"(--(?:password|token|api-key|secret) +|\bcurl [^\n]{0,200}?(?:-u|--user) [\w.@-]++:)"
    r"(?![-$<\[{])([^\s\"']++)"
)
_SHORT_OPTION = re.compile(
    r"(\b(?:(?:mysql|mariadb)\w{0,8} [^\n]{0,200}?(?<= )-p|sshpass -p ?|redis-cli [^\n]{0,200}?-a "
    r"|(?:(?:docker|podman) login|mongo(?:sh|dump|restore)?) [^\n]{0,200}?-p "
    r"|sqlcmd [^\n]{0,200}?-P )[\"']?)(?![-$<\[{%])([^\s\"']++)"
)
# Calls that take a password by position, and that position.
_PASSWORD_POSITIONS = {
    0: r"(?:set|with|check|verify|hash)_?password(?:_hash)?|password_(?:hash|verify)|\.password",
    1: r"log_?in|sign_?in|authenticate|(?:basic|digest|ntlm|proxy)_?auth|auth ?= ?"
    r"|simple_bind(?:_s)?|userpassword"
    r"|(?:network|plain|password)credentials?|passwordauthentication(?:token)?",
    2: r"getconnection|mysqli?_p?connect|mysqli_real_connect|(?:pdo|mysqli)(?:->__construct)?"
    r"|ldap_bind|ftp_login|\bftp|sequelize|plainauth",
    None: r"connect",
}
_QUOTED = r"\\?\"[^\"\n]{0,300}+\"|'[^'\n]{0,300}+'"
_ARGUMENT_TEXT = rf"(?:{_QUOTED}|[^,()\"'\n]|\([^()\n]{{0,200}}+\)){{1,300}}+"
_CALL = re.compile(
    f"(?:{'|'.join(f'({names})' for names in _PASSWORD_POSITIONS.values())})"
    rf"\((?P<arguments>\s*+{_ARGUMENT_TEXT}(?:,\s*+{_ARGUMENT_TEXT}){{0,5}}+)",
    re.IGNORECASE,
)
_CALL_HINT = re.compile(
    r"passw|log_?in|sign_?in|auth|bind|credential|connect|pdo|mysqli|ftp|sequelize"
)
_CALL_ARGUMENT = re.compile(rf"(?:^|,)\s*+({_ARGUMENT_TEXT})")
_LITERAL = re.compile(r"(b?\\?[\"'])(.+?)\\?[\"'](?:\.toCharArray\(\))?\s*")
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
_USUAL_DOMAIN = re.compile(
    r"(?i:[a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|dev|app|xyz|tech|cloud|online|site|shop"
    r"|email|test|example|invalid|local|internal|corp)"
)
_OPERAND = re.compile(r"(?:(?:self|this|cls|np|torch|tf)\.|\w{1,2}\.)")
_BEFORE_AN_OPERAND = re.compile(r"(?:[\w\])] [-+*/]?= |[(\[]|\breturn |\w [-+*/] )$")


def is_secret_name(name: str) -> bool:
    """Whether a field, header, parameter or variable of this name holds a secret.

    >>> [is_secret_name(name) for name in ("passwd", "accessToken", "x-api-key", "max_tokens")]
    [True, True, True, False]
    """
    return bool(_SECRET_NAME.search(name[-40:])) and not _HARMLESS_NAME.search(name)


def is_secret_variable(name: str, value: str = "") -> bool:
    """Whether a variable holds a secret or leads to one, by its name or by its value's form.

    >>> is_secret_variable("API_KEY_PROD"), is_secret_variable("DB", "mysql://me:hunter2@db/shop")
    (True, True)
    >>> is_secret_variable("OLDPWD"), is_secret_variable("TOKENIZERS_PARALLELISM")
    (False, False)
    """
    if name in ("PWD", "OLDPWD"):
        return False
    is_named = is_secret_name(name) or bool(_SECRET_VARIABLE.search(name))
    return is_named or SECRET in redact_by_form(value)


def variable_secrets() -> tuple[str, ...]:
    """The secrets in this process's environment, as they could be printed, the longest first."""
    return _secrets_among(tuple(os.environ.items()))


@lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    found: set[str] = set()
    for name, value in variables:
        value = value.strip()
        found.update(unquote(password) for password in _LOGIN.findall(value))
        # SSH_KEY may hold a path and TOKEN_URL an address, which a crash may well be about.
        if _PATH.match(value) or not is_secret_variable(name):
            continue
        if is_secret_name(name) or (_looks_random(value) and "://" not in value):
            lines = (line.strip() for line in value.splitlines())
            found.update(line for line in lines if not line.startswith("-----"))
    kept = [text for text in found if len(text) >= _SHORTEST_VALUE or _looks_random(text)]
    forms = {
        form
        for text in kept
        for form in (text, json.dumps(text)[1:-1], quote(text, safe="", errors="replace"))
    }
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def redact(text: str) -> str:
    """Mask secrets. No line moves, and a second pass changes nothing.

    >>> redact("postgres://shop:hunter2@db/orders refused ann@example.com at commit 9fceb02")
    'postgres://shop:[REDACTED]@db/orders refused [EMAIL] at commit 9fceb02'
    """
    text = redact_by_form(redact_variables(text))
    return _PLAIN_PASSWORD.sub(_mask_plain_password, text) if "pass" in text.lower() else text


def redact_variables(text: str) -> str:
    """Mask the values of this process's secret variables."""
    for secret in variable_secrets():
        text = text.replace(secret, SECRET)
    return text


def redact_by_form(text: str) -> str:
    """Mask by patterns alone. Fingerprints use this, so it must not depend on the environment."""
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_MATERIAL.sub(SECRET, key[2]), text)
    if _ISSUED_TOKEN_HINT.search(text):
        text = _ISSUED_TOKEN.sub(SECRET, text)
    if "://" in text:
        for pattern in (_URL_PASSWORD, _URL_TOKEN, _WEBHOOK):
            text = pattern.sub(rf"\1{SECRET}", text)
    if "@tcp(" in text:
        text = _DSN_PASSWORD.sub(rf"\1{SECRET}", text)
    text = _mask_named_secrets(text)
    if "%40" in text:
        text = _ENCODED_EMAIL.sub(EMAIL, text)
    return _EMAIL.sub(_mask_email, text) if "@" in text else text


def redact_values(value: Any, key: str = "") -> Any:
    """Mask every text in a JSON value. Its key tells whether a text is a secret."""
    if isinstance(value, str):
        label = f'{key}="' if is_secret_name(key) else ""
        return redact(label + value).removeprefix(label)
    if isinstance(value, dict):
        return {name: redact_values(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_values(item) for item in value]
    return value


def masked_alike(one: str, other: str) -> bool:
    """Whether two texts differ only in what was masked in them.

    >>> masked_alike("login(a, [REDACTED])", "login(a, b)"), masked_alike("[EMAIL] a", "a@b.co b")
    (True, False)
    """
    lines, others = one.split("\n"), other.split("\n")
    return len(lines) == len(others) and all(
        a == b or _is_mask_of(a, b) or _is_mask_of(b, a) for a, b in zip(lines, others, strict=True)
    )


def _is_mask_of(masked: str, line: str) -> bool:
    first, *rest = _MASK.split(masked)
    if not (rest and line.startswith(first) and line.endswith(rest[-1])):
        return False
    position = len(first)
    for part in rest:
        if (found := line.find(part, position + 1)) < 0:
            return False
        position = found + len(part)
    return True


def _mask_named_secrets(text: str) -> str:
    lowered = text.lower()
    if any(hint in lowered for hint in ("bearer ", "basic ", "token ", "key ")):
        text = _AUTHORIZATION.sub(_mask_authorization, text)
    if "PASSWORD=" in text or "SECRET" in text:
        text = _VARIABLE.sub(rf"\1{SECRET}", text)
    if any(hint in lowered for hint in _HINTS):
        text = _ASSIGNMENT.sub(_mask_assignment, text)
    if "(" in text and _CALL_HINT.search(lowered):
        text = _CALL.sub(_mask_call, text)
    if " -p" in lowered or " -a " in text:
        text = _SHORT_OPTION.sub(rf"\1{SECRET}", text)
    return _OPTION.sub(_mask_option, text) if "--" in text or "curl " in text else text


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


def _mask_call(call: re.Match[str]) -> str:
    position = next(at for n, at in enumerate(_PASSWORD_POSITIONS, 1) if call[n])
    text = call["arguments"]
    arguments = list(_CALL_ARGUMENT.finditer(text))
    for at, argument in reversed(list(enumerate(arguments))):
        literal = _LITERAL.fullmatch(text, *argument.span(1))
        if not literal or _PLACEHOLDER.match(literal[2]):
            continue
        # `connect` takes all sorts of things, so only the value can show a password.
        if at == position or (position is None and at > 0 and _looks_like_password(literal[2], at)):
            text = text[: literal.start(2)] + SECRET + text[literal.end(2) :]
    return call[0][: call.start("arguments") - call.start()] + text


def _looks_like_password(value: str, position: int) -> bool:
    """After a host and a user comes a password. Earlier, it takes more than letters."""
    if position == 2:
        return " " not in value
    is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"[\d!#$%^&*@]", value)
    return len(value) >= 6 and bool(is_mixed) and not re.search(r"[\s/:=(]|\.\w", value)


def _mask_plain_password(match: re.Match[str]) -> str:
    """`password: swordfish` ends a line of YAML or of a log. So may a type or a complaint."""
    return match[0] if _NO_PASSWORD.fullmatch(match[2]) else match[1] + SECRET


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


def _mask_email(match: re.Match[str]) -> str:
    """`render@app.js` is a frame, and what precedes a URL's host is a user name."""
    in_url = match.string.endswith("://", 0, match.start())
    is_address = not (in_url or _FILE_ENDING.fullmatch(match["top"]) or _is_matrix_product(match))
    return EMAIL if is_address else match[0]


def _is_matrix_product(match: re.Match[str]) -> bool:
    """`a@b.transpose` multiplies matrices. In doubt it is an address."""
    before = match.string[max(0, match.start() - 12) : match.start()]
    if _USUAL_DOMAIN.fullmatch(match["top"]) or before.endswith(("'", '"', "<", "mailto:")):
        return False
    right = match[0].partition("@")[2]
    is_short = _OPERAND.match(right) or re.match(r"\w@|self\.", match[0])
    return bool(is_short or _BEFORE_AN_OPERAND.search(before))
