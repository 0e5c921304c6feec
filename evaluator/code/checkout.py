"""Attaches code from the user's checkout, and never reads outside it or what git ignores."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from evaluator.code.history import Repository
from evaluator.code.listing import unignored_files
from evaluator.code.mismatch import warn_of_other_code
from evaluator.code.roles import is_test
from evaluator.code.selection import CONTEXT_LINES, is_among, select_code
from evaluator.common import secrets
from evaluator.common.errors import InputError
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Ranges, Sample, line_count, windows
from evaluator.crashes.trace import Frame, file_name, match_path, path_parts, source_path
from evaluator.inputs import limits
from evaluator.inputs.folders import is_of_the_project, matching_paths
from evaluator.inputs.text import decode

MOST_INCLUDED_FILES = 200

_log = logging.getLogger(__name__)
# A forged trace could name these. Only --include attaches them.
_PRIVATE_FILE = re.compile(
    r"(?:^|/)(?:\.env|\.npmrc|\.netrc|\.pypirc|id_\w+$|credentials$)|\.(?:pem|key)$"
)
_NAMED_FILE = re.compile(r"(?<![\w./\\@-])[\w./\\@-]++")
_BUILD_FOLDERS = frozenset({"build", "dist", "target", "out", "bin", "obj", ".next", ".aws-sam"})
_MOST_CITED_FILES = 50
_REMEMBERED_COMMITS = 8
# Most files are the same from one commit to the next.
_masked = lru_cache(maxsize=64)(secrets.redact)


class Checkout:
    """The files of `--repo`. Only listed files are opened, never a path taken from a trace."""

    def __init__(self, root: Path, redact: bool = True) -> None:
        if not root.is_dir():
            raise InputError(f"--repo {root} is not a folder")
        self.root = root
        self._redact = redact
        self._texts: dict[str, str | None] = {}
        self._included: dict[str, list[str]] = {}
        self._at_commit = lru_cache(_REMEMBERED_COMMITS)(self._revision)

    def attach(self, sample: Sample, include: Sequence[str] = ()) -> Sample:
        """Add the code round the frames, what a failing test calls, and `include`, shown whole."""
        files = self._at_commit(sample.commit)
        attached = files._attach(sample, include) if files else sample
        warn_of_other_code(attached, attached.sources.keys() - sample.sources.keys())
        return select_code(sample, attached, files)

    def files_cited(self, reply_text: str, sample: Sample) -> dict[str, str]:
        """The files beyond the sample's own that a reply names, or else quotes a line of."""
        files = self._at_commit(sample.commit)
        return files._cited(reply_text, sample) if files else {}

    def paths(self) -> list[str]:
        return [path for paths in self._paths_by_name.values() for path in paths]

    def peek(self, paths: Iterable[str]) -> dict[str, str]:
        """Texts for searching only. Their secrets are not masked, so they must not be stored."""
        wanted = list(paths)
        self._prefetch(wanted)
        texts = {path: self._read(path, warn=False) for path in wanted}
        return {path: text.replace("\r\n", "\n") for path, text in texts.items() if text}

    def _revision(self, commit: str | None) -> "Checkout | None":
        """The files at a commit. None if it is missing, as another commit may hold the fix."""
        if commit is None or not self._repository:
            return self
        try:
            return _Revision(self._repository, self._repository.resolve(commit), self._redact)
        except InputError as error:
            _log.warning("No code is attached for a crash at that commit: %s", error)
            return None

    @cached_property
    def _repository(self) -> Repository | None:
        repository = Repository(self.root)
        try:
            _ = repository.prefix
        except InputError as error:
            _log.warning("Its files are taken as they are, whatever a sample's commit: %s", error)
            return None
        return repository

    def _attach(self, sample: Sample, include: Sequence[str]) -> Sample:
        whole = [path for pattern in include for path in self._matching(pattern)]
        sources: dict[str, str] = {}
        excerpts: dict[str, Ranges] = {}
        for path, lines in self._frame_lines(sample).items():
            if (text := self.text(path)) is not None:
                ranges = self._windows(path, lines, line_count(text))
                if ranges:
                    sources[path] = text
                if ranges and path not in whole and ranges != ((1, line_count(text)),):
                    excerpts[path] = ranges
        sources |= {path: text for path in whole if (text := self.text(path)) is not None}
        if not sources:
            return sample
        return sample.changed(sources=sources | sample.sources, excerpts=excerpts | sample.excerpts)

    def _cited(self, reply_text: str, sample: Sample) -> dict[str, str]:
        plain = re.sub(r"\\[nt\"]", " ", reply_text.replace("\\\\", "/"))
        words = dict.fromkeys(word.rstrip(".") for word in _NAMED_FILE.findall(plain))
        named = filter(None, (self.find(word) for word in words if re.search(r"[./]", word)))
        paths = [path for path in dict.fromkeys(named) if path not in sample.sources]
        paths += [path for path in self._quoted(reply_text, sample, paths) if path not in paths]
        texts = {path: self.text(path) for path in paths[:_MOST_CITED_FILES]}
        return {path: text for path, text in texts.items() if text is not None}

    @cached_property
    def _targets(self) -> dict[str, str]:
        return {
            path: target
            for path, target in unignored_files(self.root).items()
            if path == target or not _PRIVATE_FILE.search(target)
        }

    @cached_property
    def _paths(self) -> list[str]:
        return list(self._targets)

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self._paths:
            if not _PRIVATE_FILE.search(path):
                by_name.setdefault(file_name(path).lower(), []).append(path)
        return by_name

    @cached_property
    def _paths_by_line(self) -> dict[int, str]:
        """The first file that holds each line, by the line's hash. Built on the first need."""
        by_line: dict[int, str] = {}
        self._prefetch(self._paths)
        for paths in self._paths_by_name.values():
            for path in paths:
                for line in (self._read(path, warn=False) or "").split("\n"):
                    by_line.setdefault(hash(" ".join(line.split())), path)
        return by_line

    def _quoted(self, reply_text: str, sample: Sample, named: list[str]) -> list[str]:
        known = [sample.trace, *sample.sources.values(), *filter(None, map(self.text, named))]
        quotes = [q for q in _code_quotes(reply_text) if not any(q in text for text in known)]
        found = (self._paths_by_line.get(hash(" ".join(quote.split()))) for quote in quotes)
        return [path for path in dict.fromkeys(found) if path and path not in sample.sources]

    def find(self, named: str) -> str | None:
        candidates = self._paths_by_name.get(file_name(named).lower(), [])
        # A build often leaves a copy of each source file.
        written = [path for path in candidates if _BUILD_FOLDERS.isdisjoint(path_parts(path))]
        return match_path(named, candidates) or match_path(named, written)

    def _frame_lines(self, sample: Sample) -> dict[str, set[int]]:
        """Each file's frame lines. Library frames count only if the rest are all in tests."""
        parsed = parse_trace(sample.trace)
        own = [frame for frame in (parsed.origin, *parsed.frames) if frame and frame.in_app]
        packaged = (frame for frame in parsed.frames if self._is_packaged(frame))
        lines = self._lines_by_path(own, sample)
        if all(map(is_test, lines)):
            lines = self._lines_by_path(packaged, sample) | lines
        if own and not lines and not sample.sources:
            _log.warning("%s: no frame matches a file of %s", sample.id, self.root)
        return {path: rows for path, rows in lines.items() if not is_among(path, sample.sources)}

    def _is_packaged(self, frame: Frame) -> bool:
        """Whether the frame's folder matches as well as its file name."""
        named = source_path(frame) or ""
        found = self.find(named) or ""
        return len(path_parts(found)) > 1 and path_parts(found)[-2:] == path_parts(named)[-2:]

    def _lines_by_path(self, frames: Iterable[Frame], sample: Sample) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = {}
        for named, line in dict.fromkeys((source_path(frame), frame.line) for frame in frames):
            if named and (path := self.find(named)) and not _is_in_other_package(named, path):
                rivals = {path, *sample.sources}
                if is_among(path, sample.sources) or match_path(named, rivals) == path:
                    lines.setdefault(path, set()).add(line or 1)
        return lines

    def _windows(self, path: str, lines: set[int], length: int) -> Ranges:
        if max(lines) > length:
            _log.warning(
                "%s has %d lines, but the trace names line %d: is %s the revision that crashed?",
                *(path, length, max(lines), self.root),
            )
        return windows(lines, CONTEXT_LINES, length)

    def _matching(self, pattern: str) -> list[str]:
        if pattern in self._included:
            return self._included[pattern]
        paths = matching_paths(pattern, self._paths, self.root)
        if len(paths) > MOST_INCLUDED_FILES:
            raise InputError(
                f"--include {pattern} matches {len(paths)} files; "
                f"narrow it to {MOST_INCLUDED_FILES} at most"
            )
        if not any(self.text(path) is not None for path in paths):
            raise InputError(
                f"--include {pattern} matches no text file in {self.root}; "
                "files that git ignores are never read"
            )
        self._included[pattern] = paths
        return paths

    def text(self, path: str) -> str | None:
        if path not in self._texts:
            text = self._read(path, warn=True)
            self._texts[path] = _masked(text) if text and self._redact else text
        return self._texts[path]

    def _read(self, path: str, warn: bool) -> str | None:
        try:
            data = self._bytes(path)
            if len(data) > limits.MAX_SOURCE_BYTES:
                raise limits.too_large(path, limits.MAX_SOURCE_BYTES, "is it generated?")
            if not warn:
                return None if b"\0" in data else data.decode(errors="replace")
            return decode(data, path).replace("\r\n", "\n")
        except (OSError, InputError) as error:
            if warn:
                _log.warning("Not attached: %s", error)
            return None

    def _bytes(self, path: str) -> bytes:
        # A service runs for long, and a file may have become a link since it was listed.
        root = self.root.resolve()
        real = Path(os.path.realpath(root / path))
        if path not in self._targets or real != root / self._targets[path]:
            raise InputError(f"{path} is not among the files of {self.root} that may be read")
        with real.open("rb") as stream:
            return stream.read(limits.MAX_SOURCE_BYTES + 1)

    def _prefetch(self, paths: Iterable[str]) -> None:
        """A hook for `_Revision`, which fetches these files with one git command."""


class _Revision(Checkout):
    """The files of one commit, read from git."""

    def __init__(self, repository: Repository, commit: str, redact: bool) -> None:
        super().__init__(repository.root, redact)
        self._git = repository
        self._listing = repository.files(commit)
        self._blobs: dict[str, bytes] = {}

    @cached_property
    def _paths(self) -> list[str]:
        return list(filter(is_of_the_project, self._listing))

    def _bytes(self, path: str) -> bytes:
        blob, size = self._listing[path]
        if size > limits.MAX_SOURCE_BYTES:
            raise limits.too_large(path, limits.MAX_SOURCE_BYTES, "is it generated?")
        self._prefetch([path])
        return self._blobs[blob]

    def _prefetch(self, paths: Iterable[str]) -> None:
        files = (self._listing[path] for path in paths)
        small = {blob for blob, size in files if size <= limits.MAX_SOURCE_BYTES}
        if missing := small - self._blobs.keys():
            self._blobs |= self._git.blobs(missing)


def _is_in_other_package(named: str, path: str) -> bool:
    """Java's folders follow its packages, so a class in another package is another class."""
    package, folders = path_parts(named)[:-1], path_parts(path)[:-1]
    in_a_package = bool(folders) and folders[-1] not in ("src", "java", "main")
    return named.endswith(".java") and bool(package) and in_a_package and package[-1] != folders[-1]


def _code_quotes(reply_text: str) -> Iterator[str]:
    """The lines of a reply's JSON strings and backticks that look like code."""
    for string in re.findall(r'"((?:[^"\\\n]++|\\.)*+)"', reply_text) + re.findall(
        r"`([^`]++)`", reply_text
    ):
        for line in re.split(r"\\n|\n", string):
            quote = re.sub(r"\\(.)", r"\1", line.replace("\\t", " ")).strip("` ")
            if 12 <= len(quote) <= 300 and re.search(r"[=(\[;{]|^(?:return|import|raise) ", quote):
                yield quote
