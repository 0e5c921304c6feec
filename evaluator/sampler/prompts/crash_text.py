"""A sample as the model sees it. Its id, truth and metadata could hint at the answer: not shown."""

from collections.abc import Iterator

from evaluator.crashes.sample import Sample


def shown_lines(sample: Sample, path: str) -> Iterator[tuple[int, str]]:
    """The lines of one source that a prompt shows, with their numbers in the whole file."""
    lines = sample.sources[path].removesuffix("\n").split("\n")
    last_shown = 0
    for first, last in sorted(sample.excerpts.get(path, [(1, len(lines))])):
        for number in range(max(first, last_shown + 1), min(last, len(lines)) + 1):
            yield number, lines[number - 1]
            last_shown = number


def excerpted_sources(sample: Sample) -> dict[str, str]:
    """Each file with its hidden lines left blank, so that the others keep their numbers."""
    sources = {}
    for path in sample.sources:
        if lines := dict(shown_lines(sample, path)):
            sources[path] = "\n".join(lines.get(row + 1, "") for row in range(max(lines)))
    return sources


def sources_text(sample: Sample) -> str:
    listings = (_listing(sample, path) for path in sorted(sample.sources))
    return "\n\n".join(listing for listing in listings if listing)


def crash_text(sample: Sample) -> str:
    question = f"Question: {sample.question}" if sample.question else ""
    parts = (sources_text(sample), f"Crash report:\n{sample.trace.rstrip()}", question)
    return "\n\n".join(part for part in parts if part)


def screenshot_urls(sample: Sample) -> list[str]:
    return [f"data:{shot.media_type};base64,{shot.base64_data}" for shot in sample.screenshots]


def _listing(sample: Sample, path: str) -> str:
    rows = []
    previous = 0
    for number, line in shown_lines(sample, path):
        if number > previous + 1:
            rows.append("...")
        rows.append(f"{number}| {line}".rstrip())
        previous = number
    return "\n".join([f"File {path}:", *rows]) if rows else ""
