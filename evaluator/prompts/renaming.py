"""The `renamed` arm: a crash with other names for its own identifiers, and the way back."""

import logging
import re
from collections.abc import Iterator, Mapping
from itertools import count

from evaluator.code.symbols import name_parts
from evaluator.code.syntax import grammar_of
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import Frame, file_name, match_path, path_parts
from evaluator.prompts.own_names import NAME, RESERVED, NameUses
from evaluator.setups.categories import spelling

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

# Each keeps its part of speech, and hints at no type and no cause.
_PAIRS = """
event:occurrence body:content user:member customer:buyer cart:basket order:purchase item:article
price:cost cost:expense total:overall amount:magnitude quantity:units count:tally discount:rebate
coupon:voucher invoice:bill payment:remittance balance:remainder tax:levy stock:supply
inventory:stockpile shipping:delivery review:critique summary:synopsis entry:listing config:setup
setting:preference option:choice limit:cap threshold:cutoff result:outcome payload:cargo job:chore
task:errand worker:runner batch:bundle session:visit handler:responder load:retrieve fetch:obtain
save:persist create:make build:assemble compute:derive calculate:reckon check:vet validate:verify
parse:interpret render:draw update:revise remove:discard find:locate lookup:seek send:dispatch
convert:translate merge:combine normalize:standardize select:pick group:cluster label:caption
title:heading message:note service:provider manager:overseer helper:aide data:info raw:crude
current:present previous:prior first:initial last:final highlight:excerpt evidence:proof
"""
_SYNONYMS = dict(pair.split(":") for pair in _PAIRS.split())

_WHOLE_NAMES = {"event": "user", "body": "profile"}
"""`event.body` is so well known that a model may answer from the name alone."""

_SHORTEST_NAME = 3
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NEUTRAL_WORDS = ("my", "our", "own")
_SNAKE_CASE_GRAMMARS = ("python", "ruby", "rust", "c")
_MARKERS = re.compile(r"\s*[~^]+\s*")
_PROPERTY_READ = re.compile(r"(?:\((?:reading|setting)|Cannot (?:read|set) property) '(\w+)'")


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
        return renaming[name[0]] if known and _is_used_as_name(name) else name[0]

    return NAME.sub(restore, text) if renaming else text


def _is_used_as_name(name: re.Match[str]) -> bool:
    word, text = name[0], name.string
    if not word.isalpha() or not word[1:].islower() or word == text.strip():
        return True
    before = text[max(0, name.start() - _CONTEXT) : name.start()]
    if word[0].isupper() and before.rstrip()[-1:] not in ("", ".", "!", "?"):
        return True
    return bool(_CODE_BEFORE.search(before) or _CODE_AFTER.match(text, name.end()))


def rename_sample(sample: Sample) -> tuple[Sample, dict[str, str]]:
    """The sample as it is shown, and each shown name with the sample's own name for it.

    No shown name occurs in the original, so swapping the names back is exact. Every line keeps
    its number. A file that is named after a renamed identifier follows it.
    """
    text = "\n".join(
        (sample.trace, sample.question or "", *sample.sources, *sample.sources.values())
    )
    words = set(NAME.findall(text))
    names = _new_names(_renameable(sample, words), words, _uses_snake_case(sample))
    if not names:
        logging.getLogger(__name__).warning(
            "sample %s has no identifier that can be renamed, so it is shown as it is", sample.id
        )
    shown = sample.changed(
        trace=_rename_trace(sample.trace, names),
        sources={
            swap_names(f, names): swap_names(text, names) for f, text in sample.sources.items()
        },
        excerpts={swap_names(file, names): lines for file, lines in sample.excerpts.items()},
        question=sample.question and restore_names(sample.question, names),
    )
    return shown, {new: own for own, new in names.items()}


def _renameable(sample: Sample, words: set[str]) -> set[str]:
    frames = parse_trace(sample.trace).frames
    names = NameUses()
    modules = {file_name(file).partition(".")[0] for file in sample.sources if grammar_of(file)}
    for file, text in sample.sources.items():
        if grammar := grammar_of(file):
            names.read(grammar, text, modules)
    names.members.update(_names_in_trace(sample, frames))
    own = {
        name
        for name in (names.own(modules) & words) - RESERVED - set(_fixed_words(sample, frames))
        if len(name) >= _SHORTEST_NAME and not name.startswith("__") and _WORD.search(name)
        # A plain word in a string may be a library's: an event, a mode, a word of SQL.
        if name not in names.in_strings
        or name in names.members
        or _is_compound(name)
        or name in modules
    }
    # userId against user_id may be the very bug, so neither is renamed without the other.
    kept = {spelling(word) for word in words - own if _is_compound(word)}
    return {name for name in own if spelling(name) not in kept}


def _names_in_trace(sample: Sample, frames: tuple[Frame, ...]) -> Iterator[str]:
    """What the trace alone shows to be the application's."""
    for frame in frames:
        if frame.in_app and not match_path(frame.file or "", sample.sources):
            *scopes, name = name_parts(frame.function or "") or ("",)
            yield from (name, *(scope for scope in scopes[-1:] if scope[0].isupper()))
    if not sample.sources:
        yield from _PROPERTY_READ.findall(sample.trace)


def _fixed_words(sample: Sample, frames: tuple[Frame, ...]) -> Iterator[str]:
    """Words of the runtime, its libraries and the file system, which must not be renamed."""
    code = {row.strip() for text in sample.sources.values() for row in text.split("\n")}
    in_app = {row: frame.in_app for frame in frames for row in frame.rows}
    for number, row in enumerate(sample.trace.split("\n")):
        if row.strip() not in code and not in_app.get(number):
            names = NAME.finditer(row)
            yield from (name[0] for name in names if number in in_app or not _is_used_as_name(name))
    for path in {*sample.sources, *(frame.file for frame in frames if frame.file)}:
        *folders, name = path_parts(path) or ("",)
        fixed = name.partition(".")[2] if grammar_of(name) else name
        yield from NAME.findall("/".join([*folders, fixed]))


def _is_compound(name: str) -> bool:
    return len(_WORD.findall(name)) > 1


def _uses_snake_case(sample: Sample) -> bool:
    files = sample.sources or [frame.file or "" for frame in parse_trace(sample.trace).frames]
    return next(filter(None, map(grammar_of, files)), None) in _SNAKE_CASE_GRAMMARS


def _new_names(own: set[str], words: set[str], snake_case: bool) -> dict[str, str]:
    taken = words | RESERVED
    names = {}
    for name in sorted(own):
        names[name] = next(new for new in _candidates(name, snake_case) if new not in taken)
        taken.add(names[name])
    return names


def _candidates(name: str, snake_case: bool) -> Iterator[str]:
    """Synonyms first. Failing those, a word that adds no meaning."""
    yield _WHOLE_NAMES.get(name) or _WORD.sub(lambda word: _synonym(word[0]), name)
    stem = name.lstrip("_")
    separated = "_" in stem or stem.isupper() or (snake_case and stem.islower())
    tail = f"_{stem}" if separated else stem[0].upper() + stem[1:]
    for neutral in _NEUTRAL_WORDS:
        yield name.removesuffix(stem) + _cased_like(stem, neutral) + tail
    yield from (f"{name}{number}" for number in count(2))


def _synonym(word: str) -> str:
    lower = word.lower()
    if lower in _SYNONYMS:
        return _cased_like(word, _SYNONYMS[lower])
    singular = _SYNONYMS.get(lower.removesuffix("s"))
    return _cased_like(word, f"{singular}s") if singular and singular[-1] not in "sy" else word


def _cased_like(model: str, word: str) -> str:
    if model.isupper():
        return word.upper()
    return word.capitalize() if model[0].isupper() else word


def _rename_trace(trace: str, names: Mapping[str, str]) -> str:
    rows = trace.split("\n")
    return "\n".join(
        _realigned(row, above, names) if _MARKERS.fullmatch(row) else swap_names(row, names)
        for above, row in zip(["", *rows], rows, strict=False)
    )


def _realigned(markers: str, code: str, names: Mapping[str, str]) -> str:
    """Keep the carets under the code that they point at."""
    for name in reversed(list(NAME.finditer(code))):
        under = markers[name.start() : name.end()]
        if name[0] in names and len(under) == len(name[0]):
            resized = under[: len(names[name[0]])].ljust(len(names[name[0]]), under[-1])
            markers = markers[: name.start()] + resized + markers[name.end() :]
    return markers
