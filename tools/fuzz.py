"""Feeds the crash readers damaged copies of the fixtures, and reports errors and slow growth.

    python -m tools.fuzz [--minutes M] [--seed S] [FAMILY ...]

The families are `logs`, which every language's parser reads, `sentry` and `junit`. One input in
twenty also has a piece repeated to two lengths, and its time may grow at most twice as fast.
"""

import argparse
import logging
import random
import time
from contextlib import suppress
from pathlib import Path

from evaluator.common.errors import InputError
from evaluator.crashes.parse import parse_trace
from evaluator.loading.samples import read_crashes

FIXTURES = Path(__file__).parents[1] / "tests/fixtures"
FAMILIES = {
    "logs": ("traces/*", "printed/*/*"),
    "sentry": ("*/*sentry*.json",),
    "junit": ("*/*.xml",),
}
FINDINGS = Path("build/fuzz")
_SHORT, _GROWTH = 10_000, 8
_NOTICEABLE_S = 0.2
_ODD = (*"\n\r\t :()[]{}<>\"'\\/@#$-=0\0\x1b²٣é\u2028", "9" * 5000, "null", "\n\n", "    at ")


def family(name: str) -> list[str]:
    paths = sorted(path for pattern in FAMILIES[name] for path in FIXTURES.glob(pattern))
    return [
        one.read_bytes().decode(errors="replace") for one in paths if ".expected" not in one.name
    ]


def damaged(texts: list[str], chance: random.Random) -> str:
    text = chance.choice(texts)
    for _ in range(chance.randint(1, 4)):
        parts = chance.choice((list(text), text.splitlines(keepends=True)))
        other = chance.choice(chance.choice(texts).splitlines(keepends=True))
        start = chance.randint(0, len(parts))
        end = start + chance.choice((0, 1, 1, 3, 10, len(parts)))
        parts[start:end] = chance.choice(([], [other], [chance.choice(_ODD)], parts[start:end] * 2))
        text = "".join(parts)
    return text


def seconds_to_read(text: str) -> float:
    start = time.process_time()
    with suppress(InputError):
        for sample in read_crashes(text):
            sample.model_dump_json()
            parse_trace(sample.trace)
    return time.process_time() - start


def stretched(text: str, chance: random.Random) -> tuple[str, str]:
    parts = chance.choice((list(text), text.splitlines(keepends=True)))
    start = chance.randint(0, len(parts))
    piece = "".join(parts[start : start + chance.choice((1, 2, 5, 12))]) or " "
    before, after = "".join(parts[:start]), "".join(parts[start:])
    pieces = piece * max(_SHORT // len(piece), 1)
    return before + pieces + after, before + pieces * _GROWTH + after


def fuzz(name: str, texts: list[str], seconds: float, seed: int) -> int:
    chance, end = random.Random(seed), time.process_time() + seconds
    findings: dict[str, str] = {}
    tried = 0
    while time.process_time() < end:
        tried += 1
        text = damaged(texts, chance)
        try:
            seconds_to_read(text)
            if tried % 20 == 0:
                short, text = stretched(text, chance)
                allowed = max(2 * _GROWTH * seconds_to_read(short), _NOTICEABLE_S)
                if (taken := seconds_to_read(text)) > allowed:
                    findings[f"{taken:.2f} s where {allowed:.2f} s is allowed"] = text
        except Exception as error:
            findings.setdefault(repr(error)[:60], text)
    print(f"{name}: {tried:,} inputs, {len(findings)} findings", flush=True)
    for number, (what, text) in enumerate(findings.items()):
        FINDINGS.mkdir(parents=True, exist_ok=True)
        (path := FINDINGS / f"{name}-{seed}-{number}.txt").write_text(text, newline="")
        print(f"  {path}: {what}", flush=True)
    return len(findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="*")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU, for each family")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    found = [
        fuzz(name, family(name), 60 * options.minutes, options.seed)
        for name in options.family or FAMILIES
    ]
    raise SystemExit(any(found))


if __name__ == "__main__":
    main()
