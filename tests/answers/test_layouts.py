"""Answers as coding agents write them: the layout says what a part is for, and nothing more."""

import textwrap

import pytest

from evaluator.answers.answer import RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.reading import read_answer
from evaluator.assistants.base import Reply
from evaluator.code.places import join_spellings, place_of
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup

TRACE = "The nightly export stops after its first page."
BARE = Sample(id="job", trace=TRACE)
OTHER_SOURCE = Sample(id="job", trace=TRACE, sources={"app/main.py": "def main():\n    rows = 1\n"})
SENTENCES = (
    "`Job.run` in `app/job.py` reads the cursor once, before the loop over Redis pages.",
    "Each page moves the cursor on: `Pager.next()` returns a new one.",
    "The loop never stores it, so the follow-up request repeats the first.",
)
CAUSE = " ".join(SENTENCES)
REMEDY = "Store the cursor on each turn, which might also be faster."
REJECTED = "I considered changing `Pager.next()` in `app/pager.py`, which could perhaps work."
OPENER = "I investigated `Pager.next()` and reviewed the logs."
BULLETS = "\n".join(f"- {sentence}" for sentence in SENTENCES)


def read(text, sample=BARE):
    setup = Setup(name="m", model="m", arm="free-text", categoriser="none")
    return read_answer(RawAnswer(1, Reply(text)), setup, SampleIndex(sample), {})


LAYOUTS = [
    CAUSE,
    BULLETS,
    "\n".join(SENTENCES),
    "\n\n".join(SENTENCES),
    "\n".join(f"{n}. {sentence}" for n, sentence in enumerate(SENTENCES, 1)),
    f"**{SENTENCES[0]}** *{SENTENCES[1]}* {SENTENCES[2]}",
    textwrap.indent(textwrap.fill(CAUSE, 50), "> "),
    f"{OPENER} {CAUSE}",
    f"{OPENER}\n\n{CAUSE}\n\n{REJECTED} That would hide the fault.",
    f"{CAUSE}\n\nI fixed it by storing the cursor. This could also be faster.",
    f"## Root cause\n{CAUSE}\n## Fix\n{REMEDY}\n## Alternatives\nA cache may be the cause.",
    f"# Fix notes\n\n## Issue\nThe export fails because it stops.\n\n## Root Cause\n\n{BULLETS}",
    f"## Fix\n{REMEDY}\n### Why this is safe\nNothing might call it.\n## 2. Why it fails\n{CAUSE}",
    f"Root cause\n==========\n\n{CAUSE}",
    f"Root cause\n{CAUSE}\n\nFix\n{REMEDY}",
    f"Root cause: {CAUSE}\nFix: {REMEDY}",
    f"Root cause: {CAUSE} Fix: {REMEDY}",
    f"ROOT CAUSE:\n{CAUSE}\nFIX:\n{REMEDY}",
    f"**Root cause**\n{CAUSE}\n\n**Fix**\n{REMEDY}",
    f"**Root cause**\n{BULLETS}\n\n**Fix**\n- {REMEDY}",
    f"**Root cause.** {CAUSE}\n\n**Fix.** {REMEDY}",
    f"**Root cause** — {CAUSE}\n\n**Fix** — {REMEDY}",
    f"__Root cause__: {CAUSE}",
    f"### 🔍 Root cause\n\n{CAUSE}\n\n---\n\n### ✅ Fix\n\n{REMEDY}",
    f"## Root cause: a stale cursor\n\n{CAUSE}",
    f"- **Cause:** {CAUSE}\n- **Fix:** {REMEDY}",
    f"1. Cause\n{textwrap.indent(BULLETS, '   ')}\n2. Fix\n   - {REMEDY}",
    f"**Location:** `Job.run` in `app/job.py`\n{CAUSE}",
    f"## Root cause\n\n`app/job.py`\n\n{CAUSE}",
    f"## Root cause\n**File:** `app/job.py`\n\n{CAUSE}",
    f"## Root cause\n\n> The export stops because of an error.\n\n{CAUSE}",
    f"## Root cause\n\n{OPENER} {SENTENCES[0]}\n```\nx = 1\n```\n{' '.join(SENTENCES[1:])}",
    f"> **Root cause:** {CAUSE}",
    f"| Item | Finding |\n|---|---|\n| Cause | {CAUSE} |\n| Fix | {REMEDY} |",
    f"| Cause | Fix |\n|---|---|\n| {CAUSE} | {REMEDY} |",
    f"<details>\n<summary>Root cause</summary>\n\n{CAUSE}\n\n</details>",
    BULLETS.replace("- ", "• "),
    f"Below, I'll outline the findings:\n\n{BULLETS}",
    f"# Fix: the export stops\n\n{CAUSE}",
    f"It stops.\n\n**What was wrong**\n\n{CAUSE}\n\n**What I changed**\n\n{REMEDY}",
    f"## Investigation\n`Pager.next()` does not log, but it works.\n## Diagnosis\n{CAUSE}",
    f"**Hypothesis 1:** `Pager.next()` is wrong. This was ruled out.\n\n**Cause:** {CAUSE}",
    f"## Root cause\n{CAUSE}\n## Why I didn't fix it in `Pager.next()`\nIt may be shared.",
    f"## Root cause\n{CAUSE}\n## Other approaches\n- Changing `Pager.next()` may work.",
    f"## Root cause\n{CAUSE}\n## Suggested follow-ups\n- Add a guard to `Pager.next()`.",
    f"## Root cause\n{CAUSE}\n## Changes\n- `app/job.py`: keeps it\n- `app/a.py`: no change needed",
]
ASIDES_BEFORE = [
    "The tests pass now.",
    "Done — the test passes.",
    "Found it!",
    "I will now examine `Pager.next()`.",
    "I found and fixed the bug.",
    "The issue has been resolved.",
    "Now I have the full picture.",
    "After tracing the call from `Pager.next()`, I found the problem.",
    "I traced the error from `Pager.next()` to its source.",
    "I checked whether `Pager.next()` drops it; it does not.",
    "My first guess was `Pager.next()`, but that is right.",
    "It might look like `Pager.next()` is at fault, but it only counts.",
]
ASIDES_AFTER = [
    "It now stores the cursor.",
    "Storing the cursor fixes it.",
    "With this change, the export ends.",
    "Rather than patching `Pager.next()`, I fixed the loop.",
    "We could catch it in `Pager.next()`, but that would hide the fault.",
    "Changing `Pager.next()` would also work, but is noisier.",
    "`Store.put()` has a similar problem, but I left it alone because it may be intended.",
    "I couldn't run the tests because pytest is missing, so you may want to.",
    "If you want, I can also add a guard in `Pager.next()`.",
]
LAYOUTS += [f"{aside} {CAUSE}" for aside in ASIDES_BEFORE]
LAYOUTS += [f"{CAUSE} {aside}" for aside in ASIDES_AFTER]


@pytest.mark.parametrize("text", LAYOUTS)
def test_layout_never_changes_what_is_read(text):
    answer = read(text)
    assert (answer.cause, answer.regions, answer.hedges) == (CAUSE, ("app/job.py:Job.run",), 0)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \n"])
@pytest.mark.parametrize("heading", ["", "## Root cause\n"])
def test_line_wrapping_never_changes_what_is_read(heading, newline):
    for width in range(12, 100):
        answer = read(heading + newline.join(textwrap.wrap(CAUSE, width, break_long_words=False)))
        assert (answer.cause, answer.regions) == (CAUSE, ("app/job.py:Job.run",)), width


def test_a_long_cause_ends_with_a_whole_sentence():
    cause = read(f"## Root cause\n{CAUSE} {CAUSE} {CAUSE}").cause
    assert cause == f"{CAUSE} {SENTENCES[0]} {SENTENCES[1]}"


@pytest.mark.parametrize(
    "cause",
    [
        "Check constraints lose their flag.",
        "Update queries ignore the filter.",
        "Left joins lose the flag.",
        "Nothing sets the key, which should be added first.",
    ],
)
def test_a_heading_outranks_words_that_read_like_an_order(cause):
    assert read(f"## Root cause\n{cause} To fix this, keep it.").cause == cause


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("After inspecting `Job.run`, the problem is that `Pager.next` drops it.", "Pager.next"),
        ("I examined `Job.run` and found that `Pager.next` drops it.", "Pager.next"),
        ("I traced it from `Job.run` to `Pager.next`, which drops it.", "Pager.next"),
        ("`Job.run` calls `Pager.next`, which never keeps it.", "Pager.next"),
        ("## Cause\n`Pager.next` drops it. `Job.run` is never told.", "Pager.next"),
        ("It is lost. I fixed the `KeyError` in `app/pager.py`.", "app/pager.py"),
        ("The pager never keeps it 【F:app/pager.py†L3-L4】.", "app/pager.py:3"),
    ],
)
def test_the_place_follows_an_opener_or_stands_in_a_citation(text, region):
    answer = read(text)
    assert (answer.regions, answer.hedges) == ((region,), 0)


def test_without_a_heading_the_cause_is_what_precedes_the_remedy():
    cause = "`Job.run` reads the cursor once. Each page has its own."
    reasons = "A copy is not needed, because the pager never changes it."
    assert read(f"{cause}\n\nI changed it to read each page's.\n\n{reasons}").cause == cause


def test_a_description_of_pasted_code_is_no_cause():
    described = "It reads a page, and then it writes each of the rows to the store. " * 5
    assert read(f"```\nrun()\n```\n{described}\n\nUpdate `Job.run`.").cause is None


@pytest.mark.parametrize(
    "cause",
    [
        "`Job.run` reads the cursor. Rejected pages have none.",
        "`Job.run` decodes text. The driver now returns bytes.",
        "I looked at `Job.run`; it reads the cursor only once.",
        "I checked the code and `Job.run` reads the cursor only once.",
    ],
)
def test_a_cause_may_share_words_with_an_aside(cause):
    answer = read(cause)
    assert (answer.cause, answer.regions) == (cause, ("Job.run",))


def test_a_hedge_counts_only_in_the_diagnosis():
    assert read(f"{CAUSE} It might be that.\n\n## Fix\n{REMEDY}\n\n{REJECTED}").hedges == 1


@pytest.mark.parametrize(
    ("fix", "regions"),
    [
        ("## Files changed\n\n`repo/app/pager.py`\n\nKept the cursor.", ["app/pager.py"]),
        ("## Changes\n### 1. New file: `app/cursor.py`\nIt holds it.", ["app/cursor.py"]),
        (
            "## Changed files\n- `/workspace/app/pager.py`: Updated `Pager.next()` to call "
            "`Store.put()`, as in `app/store.py`.\n- `tests/test_job.py`\n- `docs/notes.md`",
            ["app/pager.py:Pager.next"],
        ),
        (
            "## Fix\n| File | Change |\n|---|---|\n| `app/a.py` | Keeps it |\n| `app/b.py` | Too |",
            ["app/a.py", "app/b.py"],
        ),
        ("I changed `advance` in `app/pager.py` to keep it.", ["app/pager.py:advance"]),
        ("I would change `advance` in `app/pager.py`.", ["app/pager.py:advance"]),
        ("**Fix:** Add a guard to `Pager.next()`.", ["Pager.next()"]),
        ("## Files changed\n```\napp/a.py\napp/b.py\n```", ["app/a.py", "app/b.py"]),
        ("## Changes\n- `app/a.py` keeps it.\n- `app/b.py` is unchanged.", ["app/a.py"]),
        (
            "## Changes (all in `app/a.py`)\n- **`_skip`**: keeps it.\n- Added `Pager.last()`.\n\n"
            "This is the guard in `Store.put()`.",
            ["app/a.py:_skip", "app/a.py:Pager.last"],
        ),
        ("**Fix:** Edit `app/job.py`.", ["app/job.py:Job.run"]),
        ("**Fix:** Call `Store.put()` on each turn.", ["app/job.py:Job.run"]),
        ("## Fix\nKeep it. I did not change `app/pager.py`.", ["app/job.py:Job.run"]),
        ("## Rejected alternatives\n### Fix `app/pager.py`\nToo broad.", ["app/job.py:Job.run"]),
    ],
)
def test_what_is_changed_outranks_what_the_cause_blames(fix, regions):
    assert read(f"## Root cause\n{CAUSE}\n\n{fix}").regions == tuple(regions)


@pytest.mark.parametrize("sample", [BARE, OTHER_SOURCE])
@pytest.mark.parametrize(
    ("spelling", "region"),
    [
        ("`Job.run` in `app/job.py`", "app/job.py:Job.run"),
        ("`run` in `app/job.py`", "app/job.py:run"),
        ("`run()` (`app/job.py`)", "app/job.py:run"),
        ("the `run` method in `repo/app/job.py`", "app/job.py:run"),
        ("`Job.run` in `/workspace/app/job.py:8`", "app/job.py:Job.run"),
        ("`app/job.py`, in `Job.run`", "app/job.py:Job.run"),
        ("`Run()` in `Services/Job.cs`", "Services/Job.cs:Run"),
        ("`Job.run` in `Lib/job.py`", "Lib/job.py:Job.run"),
        ("the `run` method in `Job.java`", "Job.java:run"),
        ("`/testbed/app/job.py::run`", "app/job.py:run"),
        ("[job.py](job.py#L8)", "job.py:8"),
        ("[`job.py`](/workspace/app/job.py:8)", "app/job.py:8"),
        ("[job.py:8](app/job.py#L8)", "app/job.py:8"),
        ("[`run`](app/job.py#L8)", "app/job.py:run"),
    ],
)
def test_a_place_is_the_same_in_prose_and_as_a_location(spelling, region, sample):
    assert read(f"The bug is in {spelling}, which keeps no cursor.", sample).regions == (region,)
    assert SampleIndex(sample).regions(spelling) == (region,)


def test_a_variable_of_an_attached_source_is_no_function():
    assert read("The bug is `rows` in `app/main.py`.", OTHER_SOURCE).regions == ("app/main.py",)


def test_a_folder_that_the_project_has_is_no_checkout_prefix():
    sample = Sample(id="s", trace=TRACE, sources={"repo/git.py": "x = 1\n"})
    assert SampleIndex(sample).regions("repo/hg.py") == ("repo/hg.py",)
    assert SampleIndex(OTHER_SOURCE).regions("/tmp/a1b2/app/job.py") == ("app/job.py",)


def test_a_function_with_and_without_its_line_is_one_place():
    index = SampleIndex(BARE)
    spellings = ("`run` in job.py:8", "`run` in job.py:80", "`Job.run` in job.py")
    joined = join_spellings(place_of(index.region(one)) for one in spellings)
    assert {place.name for place in joined.values()} == {"job.py:Job.run"}
    assert index.compare(index.region(spellings[0]), "job.py:9")
