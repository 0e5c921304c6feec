"""Loads samples from whatever the user points at."""

import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evaluator.code.checkout import Checkout
from evaluator.code.fixes import read_fix
from evaluator.code.history import Repository, git
from evaluator.code.mismatch import warn_of_other_code
from evaluator.code.roles import is_test, runnable_tests
from evaluator.code.selection import select_code
from evaluator.common.errors import InputError
from evaluator.common.folders import bundled_folder
from evaluator.crashes.logs import SOURCES_ARE_FRAGMENTS, NoCrashError, identify, samples_from_log
from evaluator.crashes.parse import is_unrecognised
from evaluator.crashes.sample import Sample, redact_sample
from evaluator.crashes.trace import match_path
from evaluator.inputs.rows import parse_records
from evaluator.inputs.text import (
    BinaryFileError,
    decode,
    display_name,
    read_text,
    without_lone_surrogates,
)
from evaluator.loading.logged_crashes import holds_decisions, logged_samples
from evaluator.loading.sample_files import (
    COLUMNS,
    holds_samples,
    is_sample_folder,
    load_sample_folder,
    sample_from_record,
)

_log = logging.getLogger(__name__)
_NOT_A_CRASH = re.compile(
    r"\.|~\$|__(?:pycache|MACOSX)|node_modules$|(?i:readme|licen[cs]e)(?:\.|$)|Thumbs\.db"
)

_Located = tuple[Sample, str]


def load_samples(
    paths: Sequence[Path],
    *,
    repo: Path | Checkout | None = None,
    include: Sequence[str] = (),
    redact: bool = True,
    commit: str | None = None,
) -> list[Sample]:
    """Load crash files, samples files, sample folders and folders of those.

    With no paths, the bundled samples are loaded. `-` is standard input. `commit` is the one
    that crashed, whatever the samples say.
    """
    located = (found for path in paths or [bundled_folder("samples")] for found in _load(path))
    if commit:
        located = ((sample.changed(commit=commit), where) for sample, where in located)
    return _prepared(located, repo, include, redact)


def read_crashes(
    data: bytes | str,
    *,
    name: str = "crash",
    repo: Path | Checkout | None = None,
    include: Sequence[str] = (),
    redact: bool = True,
) -> list[Sample]:
    """The samples in one file's content, latest crash last. No path in it is opened."""
    text = decode(data, name) if isinstance(data, bytes) else without_lone_surrogates(data)
    return _prepared(_from_text(text, name, folder=None), repo, include, redact)


def _prepared(
    located: Iterable[_Located], repo: Path | Checkout | None, include: Sequence[str], redact: bool
) -> list[Sample]:
    if include and repo is None:
        raise InputError("--include names files of a checkout; add --repo DIR")
    checkout = Checkout(repo, redact) if isinstance(repo, Path) else repo
    samples = _distinct(located)
    if redact:
        samples = [redact_sample(sample) for sample in samples]
    if unread := [sample.id for sample in samples if is_unrecognised(sample.trace)]:
        _log.warning(
            "%s%s looks like a stack trace, but no frame was recognised. It is asked about as it "
            "stands; no code is attached by its frames.",
            *(unread[0], f" (and {len(unread) - 1:,} more)" if unread[1:] else ""),
        )
    repository = Repository(checkout.root) if checkout else None
    samples = [_with_fix(sample, repository, redact) for sample in samples]
    if checkout and repository:
        _warn_of_fixed_code(samples, repository)
        samples = [_with_tests(sample, repository) for sample in samples]
        return [_attached(sample, checkout, include) for sample in samples]
    for sample in samples:
        warn_of_other_code(sample)
    return [select_code(sample, sample) for sample in samples]


def _attached(sample: Sample, checkout: Checkout, include: Sequence[str]) -> Sample:
    """Attach the checkout's code. Its whole files replace an error tracker's fragments."""
    if not sample.metadata.get(SOURCES_ARE_FRAGMENTS):
        return checkout.attach(sample, include)
    whole = checkout.attach(sample.changed(sources={}, excerpts={}), include)
    rest = [path for path in sample.sources if not match_path(path, whole.sources)]
    return whole.changed(
        sources=whole.sources | {path: sample.sources[path] for path in rest},
        excerpts=whole.excerpts | {path: sample.excerpts[path] for path in rest},
    )


def _with_fix(sample: Sample, repository: Repository | None, redact: bool) -> Sample:
    truth = sample.truth
    if not (truth and truth.fix_commit) or (truth.locations and truth.fix_diff):
        return sample
    try:
        if repository is None:
            raise InputError("add --repo DIR to read its fix_commit")
        fix = read_fix(repository, truth.fix_commit, redact=redact)
    except InputError as error:
        if not (truth.category or truth.locations):
            raise InputError(f"the truth of {sample.id}: {error}") from None
        if repository or not truth.locations:
            _log.warning("The truth of %s leaves out its fix: %s", sample.id, error)
        return sample
    given = {"category": truth.category, "locations": truth.locations or fix.locations}
    return sample.changed(truth=fix.model_copy(update=given))


def _warn_of_fixed_code(samples: Sequence[Sample], repository: Repository) -> None:
    for sample in samples:
        if sample.truth and (fix := sample.truth.fix_commit) and not sample.commit:
            with suppress(InputError):
                git(repository.root, "merge-base", "--is-ancestor", repository.resolve(fix), "HEAD")
                _log.warning(
                    "%s has no commit, so it is asked about the working tree, which already has "
                    "its fix. Give each such sample the commit that crashed.",
                    sample.id,
                )
                return


def _with_tests(sample: Sample, repository: Repository) -> Sample:
    """Find the fix's tests, if they are what failed. Other crashes are not shown them."""
    fix_commit = sample.truth and sample.truth.fix_commit
    if sample.tests_commit or not (sample.commit and fix_commit):
        return sample
    is_harvested = sample.id.endswith(f"-{sample.commit[:7]}") and any(map(is_test, sample.sources))
    if not (sample.tests or is_harvested):
        return sample
    try:
        fix = repository.commit(fix_commit)
    except InputError:
        return sample
    tests = runnable_tests(change.new_path for change in fix.changes if change.new_path)
    named = {test.partition("::")[0] for test in sample.tests or tests}
    if named.isdisjoint(tests):
        return sample
    return sample.changed(tests=sample.tests or tests, tests_commit=fix.id)


def _distinct(located: Iterable[_Located]) -> list[Sample]:
    seen: dict[str, _Located] = {}
    for sample, where in located:
        if sample.id not in seen:
            seen[sample.id] = sample, where
            continue
        first, first_where = seen[sample.id]
        if first.truth != sample.truth or not _same_crash(first, sample):
            raise InputError(
                f"{where}: the id {sample.id} already names a different sample, at {first_where}; "
                "give each sample an id of its own"
            )
        if first.trace != sample.trace and identify(first.trace) != identify(sample.trace):
            _log.info("%s is taken for the crash of %s, at another line.", where, first_where)
        counts = [each.metadata.get("occurrences") for each in (first, sample)]
        if first.fingerprint and isinstance(counts[0], int) and isinstance(counts[1], int):
            metadata = first.metadata | {"occurrences": counts[0] + counts[1]}
            seen[sample.id] = first.changed(metadata=metadata), first_where
    return [sample for sample, _ in seen.values()]


def _same_crash(first: Sample, second: Sample) -> bool:
    if first.fingerprint and first.fingerprint == second.fingerprint:
        second = second.changed(trace=first.trace)
        if SOURCES_ARE_FRAGMENTS in first.metadata | second.metadata:
            second = second.changed(sources=first.sources, excerpts=first.excerpts)
    return first.content_digest == second.content_digest


def _load(path: Path) -> Iterator[_Located]:
    if not path.is_dir():
        yield from _from_text(read_text(path), display_name(path), path.parent)
        return
    found = _from_folder(path)
    first = next(found, None)
    if first is None:
        raise InputError(f"{path} holds no crash file and no sample folder")
    yield first
    yield from found


def _from_folder(folder: Path) -> Iterator[_Located]:
    if is_sample_folder(folder):
        yield load_sample_folder(folder), str(folder)
        return
    if (folder / "sample.json").is_file() and (folder / "src").is_dir():
        raise InputError(f"{folder} has sample.json and src/, but no trace.txt")
    for path in sorted(folder.iterdir()):
        if _NOT_A_CRASH.match(path.name):
            continue
        if path.is_dir() and (not path.is_symlink() or is_sample_folder(path)):
            yield from _from_folder(path)
        elif path.is_file():
            try:
                yield from _load(path)
            except (BinaryFileError, NoCrashError) as error:
                _log.warning("Skipped: %s", error)


def _from_text(text: str, name: str, folder: Path | None) -> Iterator[_Located]:
    text = text.removeprefix("\ufeff")
    if holds_decisions(text):
        yield from ((sample, name) for sample in logged_samples(text, name))
        return
    if not holds_samples(text, name):
        yield from ((sample, name) for sample in samples_from_log(text, name))
        return
    count = 0
    for record in parse_records(io.StringIO(text, newline=""), name, COLUMNS):
        count += 1
        yield sample_from_record(record, folder), record.where
    if not count:
        raise NoCrashError(f"{name} holds no samples")
