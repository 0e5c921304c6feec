"""Stores each sample once, however many sweeps ask about it."""

from collections.abc import Iterator

from evaluator.common.clock import now
from evaluator.crashes.sample import Sample
from evaluator.store.crash_keys import find_crash_key
from evaluator.store.database import Database
from evaluator.store.labels import SAMPLE_FILE, Label, add_label

_UNSEEN_BY_ASSISTANTS = ("reproduction", "rubric", "metadata", "tests", "tests_commit", "group")


def _body(sample: Sample) -> str:
    """Leave out the truth, which is stored as a label."""
    return sample.model_dump_json(exclude_defaults=True, exclude={"truth"})


def store_sample(database: Database, sample: Sample, crash_key: str | None = None) -> int:
    """Store a sample and its truth, and return its row. `crash_key` applies only if it is new."""
    found = database.execute(
        "SELECT id, crash_key, body FROM samples WHERE name = ? AND content_digest = ?",
        (sample.id, sample.content_digest),
    ).fetchone()
    if found:
        row, key, body = found
        if body != _body(sample):
            _update(database, row, Sample.model_validate_json(body), sample)
    else:
        key = crash_key or find_crash_key(database, sample)
        row = database.insert(
            "samples",
            name=sample.id,
            content_digest=sample.content_digest,
            crash_key=key,
            body=_body(sample),
        )
    if truth := sample.truth:
        add_label(database, Label(key, sample.id, SAMPLE_FILE, now(), **dict(truth)))
    return int(row)


def _update(database: Database, row: int, stored: Sample, given: Sample) -> None:
    """Update the fields that `given` sets. Other sweeps may use those that it omits."""
    changes = {key: getattr(given, key) for key in _UNSEEN_BY_ASSISTANTS if getattr(given, key)}
    merged = stored.changed(**changes)
    database.execute("UPDATE samples SET body = ? WHERE id = ?", (_body(merged), row))
    if (merged.rubric, merged.tests, merged.group) != (stored.rubric, stored.tests, stored.group):
        database.execute("UPDATE cells SET revision = revision + 1 WHERE sample_row = ?", (row,))


def load_sample(database: Database, row: int) -> Sample:
    return Sample.model_validate_json(
        database.value("SELECT body FROM samples WHERE id = ?", (row,))
    )


def other_traces(database: Database, crash_key: str, row: int) -> Iterator[str]:
    """The traces of the other samples of this crash."""
    select = "SELECT DISTINCT json_extract(body, '$.trace') FROM samples"
    for (trace,) in database.execute(f"{select} WHERE crash_key = ? AND id != ?", (crash_key, row)):
        yield trace
