"""Finds the key under which a crash is already stored, so that its labels stay with it.

A stored key never changes. Each product version fingerprints the stored traces again with its own
parsers, so a change to the parsers or to the fingerprint needs no code here.
"""

from evaluator.common.digest import digest
from evaluator.common.secrets import masked_alike
from evaluator.crashes.logs import identify
from evaluator.crashes.sample import Sample
from evaluator.store.database import Database
from evaluator.version import VERSION


def find_crash_key(database: Database, sample: Sample) -> str:
    """The key of the same crash in the database, or else a new key."""
    if not sample.fingerprint:
        rows = database.execute(
            "SELECT crash_key, json_extract(body, '$.trace') FROM samples WHERE name = ?",
            (sample.id,),
        )
        alike = (key for key, trace in rows if masked_alike(trace, sample.trace))
        return next(alike, sample.crash_key)
    if not _is_named_by_trace(sample.id, sample.fingerprint):
        return sample.crash_key
    identity = identify(sample.trace)
    keys, line_key = _keys_by_line(database, identity.fingerprint), digest(identity.by_line)
    if line_key in keys:
        return keys[line_key]
    # A key that leaves out the test may be in use, even by labels that came before their sample.
    if database.value(
        "SELECT coalesce(NOT max(names_test), count(*) OR EXISTS"
        " (SELECT 1 FROM labels WHERE crash_key = ?1)) FROM samples WHERE crash_key = ?1",
        (line_key,),
    ):
        return line_key
    # The line has moved. Among several candidates a wrong label would be worse than none.
    if sample.fingerprint == identity.fingerprint and len(set(keys.values())) == 1:
        return keys.popitem()[1]
    return digest(identity.fingerprint_with_line) if keys else sample.crash_key


def translate_crash_key(database: Database, key: str, trace: str | None) -> str:
    """This database's key for a crash that another database or version exported under `key`."""
    _update_fingerprints(database)
    if trace:
        identity = identify(trace)
        if found := _keys_by_line(database, identity.fingerprint).get(digest(identity.by_line)):
            return found
    by_line = "SELECT crash_key FROM samples WHERE line_key = ? ORDER BY id LIMIT 1"
    return database.value(by_line, (key,)) or key


def _keys_by_line(database: Database, fingerprint: str) -> dict[str, str]:
    _update_fingerprints(database)
    query = "SELECT line_key, crash_key FROM samples WHERE fingerprint = ? ORDER BY id"
    return dict(database.execute(query, (fingerprint,)).fetchall())


def _update_fingerprints(database: Database) -> None:
    """Fingerprint the samples that are new, or that another version fingerprinted."""
    stale = database.execute(
        "SELECT id, name, json_extract(body, '$.fingerprint'), json_extract(body, '$.trace')"
        " FROM samples WHERE fingerprinted_by < ?1 OR fingerprinted_by > ?1",  # != uses no index.
        (VERSION,),
    ).fetchall()
    if not stale:
        return
    with database.caching():
        for row, name, fingerprint, trace in stale:
            values: tuple[object, ...] = (None, None, None)
            if _is_named_by_trace(name, fingerprint):
                identity = identify(trace)
                values = (identity.fingerprint, digest(identity.by_line), bool(identity.test))
            database.execute(
                "UPDATE samples SET fingerprinted_by = ?, fingerprint = ?, line_key = ?,"
                " names_test = ? WHERE id = ?",
                (VERSION, *values, row),
            )


def _is_named_by_trace(sample_id: str, fingerprint: str | None) -> bool:
    """False for a sample whose id or fingerprint the user chose."""
    return fingerprint is not None and sample_id.endswith(fingerprint[:8])
