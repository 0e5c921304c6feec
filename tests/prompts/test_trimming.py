import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.common.errors import InputError
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.prompts.trimming import trim_to_fit

SOURCE = "".join(f"step({number});\n" for number in range(1, 501))
TRACE = "\n".join(
    ["RangeError: too deep", "    at leaf (/app/tree.js:250:1)"]
    + ["    at walk (/app/tree.js:20:1)"] * 50
    + [f"    at next (/app/node_modules/router/index.js:{line}:1)" for line in range(1, 31)]
    + ["    at main (/app/main.js:3:1)"]
)
SAMPLE = Sample(id="deep", trace=TRACE, sources={"tree.js": SOURCE, "other.js": SOURCE})


def size(sample):
    shown = sum(
        end - start + 1
        for path in sample.sources
        for start, end in sample.excerpts.get(path, [(1, 500)])
    )
    return len(sample.trace) + 10 * shown


def trim(sample, budget):
    return trim_to_fit(sample, lambda candidate: size(candidate) <= budget)


def test_what_fits_is_untouched():
    assert trim(SAMPLE, size(SAMPLE)) == (SAMPLE, None)


def test_repeats_go_first_then_library_frames_then_source():
    without_repeats, note = trim(SAMPLE, size(SAMPLE) - 1)
    assert note == "left out 49 lines of repeated frames"
    without_libraries, note = trim(SAMPLE, size(without_repeats) - 1)
    assert note.endswith(", 30 lines of library frames")
    assert without_libraries.trace.split("\n")[2:] == [
        "    at walk (/app/tree.js:20:1)",
        "[... 79 lines left out]",
        "    at main (/app/main.js:3:1)",
    ]
    narrowed, note = trim(SAMPLE, 2000)
    assert narrowed.excerpts == {"tree.js": ((1, 40), (230, 270)), "other.js": ((1, 40),)}
    assert note.endswith(", 879 lines of source")


@given(st.integers(200, 14000))
def test_the_error_its_origin_and_the_line_numbers_survive(budget):
    trimmed, note = trim(SAMPLE, budget)
    parsed = parse_trace(trimmed.trace)
    assert size(trimmed) <= budget
    assert (parsed.error_type, parsed.origin.line, parsed.frames[-1].line) == ("RangeError", 250, 3)
    assert trimmed.sources == SAMPLE.sources
    assert trim(SAMPLE, budget) == (trimmed, note)


def test_a_symptom_keeps_both_ends():
    log = Sample(id="log", trace="\n".join(["x" * 5000, *map(str, range(1000))]))
    trimmed, note = trim(log, 500)
    assert trimmed.trace.startswith("xxx")
    assert trimmed.trace.endswith("998\n999")
    assert "part of 1 line over 300 characters" in note
    assert note.endswith("from the middle of the trace")


def test_when_nothing_fits():
    with pytest.raises(InputError, match="sample deep does not fit"):
        trim(SAMPLE, 10)
