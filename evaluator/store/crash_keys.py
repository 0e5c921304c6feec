"""Finds the key under which a crash is stored already, so that its labels stay with it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from evaluator.common.digest import digest
from evaluator.common.secrets import EMAIL, SECRET
from evaluator.crashes.fingerprint import Identity
from evaluator.crashes.logs import identify
from evaluator.crashes.sample import Sample
from evaluator.store.database import Database

_MASK = re.compile("|".join(map(re.escape, (SECRET, EMAIL))))


@dataclass
class _Namesakes:
    """The stored crashes whose ids differ only in their fingerprints."""

    keys: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By the fingerprint that their traces have today, and then by their lines."""
    of_a_test: set[str] = field(default_factory=set)

    def add(self, identity: Identity, key: str) -> None:
        self.keys[identity.fingerprint][identity.by_line] = key
        if identity.test:
            self.of_a_test.add(key)


class CrashKeys:
    """Stored traces are read again, so a key outlives the recipe that made it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._namesakes: dict[str, _Namesakes] = {}

    def of(self, sample: Sample) -> str:
        if not sample.fingerprint:
            held = "SELECT crash_key, json_extract(body, '$.trace') FROM samples WHERE name = ?"
            rows = self._database.execute(held, (sample.id,))
            alike = (key for key, trace in rows if masked_alike(trace, sample.trace))
            return next(alike, sample.crash_key)
        identity, namesakes = identify(sample.trace), self._named_like(sample.id)
        key = self._choose(sample, identity, namesakes)
        namesakes.add(identity, key)
        return key

    def _choose(self, sample: Sample, identity: Identity, namesakes: _Namesakes) -> str:
        by_line = namesakes.keys[identity.fingerprint]
        if identity.by_line in by_line:
            return by_line[identity.by_line]
        former = digest(identity.by_line)
        if former not in namesakes.of_a_test and self._is_held(former):
            return former
        stood_alone = sample.fingerprint == identity.fingerprint
        if stood_alone and len(keys := set(by_line.values())) == 1:
            return keys.pop()
        # Which of several it is cannot be told, and a wrong label is worse than none.
        return digest(identity.among_its_kind) if by_line else sample.crash_key

    def _named_like(self, sample_id: str) -> _Namesakes:
        stem = sample_id.rpartition("-")[0]
        if stem not in self._namesakes:
            self._namesakes[stem] = namesakes = _Namesakes()
            for key, trace in self._database.execute(
                "SELECT crash_key, json_extract(body, '$.trace') FROM samples"
                " WHERE name > ?1 || '-' AND name < ?1 || '.'"
                " AND json_extract(body, '$.fingerprint') NOT NULL ORDER BY id",
                (stem,),
            ).fetchall():
                namesakes.add(identify(trace), key)
        return self._namesakes[stem]

    def _is_held(self, key: str) -> bool:
        return any(
            self._database.value(f"SELECT 1 FROM {table} WHERE crash_key = ?", (key,))
            for table in ("samples", "labels")
        )


def former_keys(database: Database) -> dict[str, str]:
    """For a label sheet of 0.1.0: the keys of the stored crashes, by the keys that it gave them."""
    rows = database.execute(
        "SELECT crash_key, json_extract(body, '$.trace') FROM samples"
        " WHERE json_extract(body, '$.fingerprint') NOT NULL ORDER BY id DESC"
    )
    return {digest(identify(trace).by_line): key for key, trace in rows}


def masked_alike(one: str, other: str) -> bool:
    """Whether two texts differ only in what was masked in them.

    >>> masked_alike("login(a, [REDACTED])", "login(a, b)"), masked_alike("[EMAIL] a", "a@b.co b")
    (True, False)
    """
    lines, others = one.split("\n"), other.split("\n")
    return len(lines) == len(others) and all(
        a == b or _covers(a, b) or _covers(b, a) for a, b in zip(lines, others, strict=True)
    )


def _covers(masked: str, line: str) -> bool:
    first, *rest = _MASK.split(masked)
    if not (rest and line.startswith(first) and line.endswith(rest[-1])):
        return False
    position = len(first)
    for part in rest:
        if (found := line.find(part, position + 1)) < 0:
            return False
        position = found + len(part)
    return True
