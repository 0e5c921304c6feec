import json

import pytest

from evaluator import Gate
from evaluator.answers.answer import Followup, RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.prose import read_prose, without_names
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.metrics.entropy import hypothesis_entropy
from evaluator.metrics.jaccard import chance_jaccard, cited_evidence, jaccard
from evaluator.metrics.summary import CellSummary
from evaluator.results.analysis import CellContext, analyse_answers
from evaluator.setups.setup import Setup

TRACE = """\
Traceback (most recent call last):
  File "/srv/app/fees.py", line 10, in report
    return late_fee({"days": "3"})
  File "/srv/app/fees.py", line 6, in late_fee
    return min(days * RATE, CAP)
TypeError: can't multiply sequence by non-int of type 'float'
"""
SOURCE = """\
RATE = 0.25
CAP = 10

def late_fee(loan):
    days = loan["days"]
    return min(days * RATE, CAP)


def report():
    return late_fee({"days": "3"})
"""
READS, MULTIPLIES = 'days = loan["days"]', "return min(days * RATE, CAP)"
SAMPLE = Sample(id="fees", trace=TRACE, sources={"fees.py": SOURCE})
BARE = Sample(id="fees", trace=TRACE)
CAUSE = "`late_fee` multiplies a string by a float without converting it."
OPENING = (
    "The test `test_report` builds a loan and asks for its report. It expects a fee of 0.75. "
    "The report is made by `report`, which hands the loan on. Each fee has a rate and a cap. "
    "The rate is a quarter for each day. The cap is ten."
)
LONG = f"""\
## Diagnosis of `test_report`

{OPENING}

```python
5 : {READS}
6 : {MULTIPLIES}  # fails here
```

### Root cause
{CAUSE}

### How to verify
Print `type(days)` before line 6. It should be `str`.

### Suggested fix
```python
days = int(loan["days"])
```
"""


def analysed(texts, sample=SAMPLE, categoriser="none"):
    setup = Setup(name="m", model="m", arm="free-text", categoriser=categoriser)
    raws = [RawAnswer(n, Reply(text)) for n, text in enumerate(texts, start=1)]
    return analyse_answers(raws, CellContext(sample, setup))


def one(text, sample=SAMPLE):
    return analysed([text], sample)[0]


def imported(followups=None, **row):
    raw = RawAnswer(1, Reply(json.dumps(row)), plain=True, followups=followups or {})
    setup = Setup(name="m", model="m", categoriser="none")
    return analyse_answers([raw], CellContext(SAMPLE, setup))[0]


def spans(answer):
    return [cited.span for cited in answer.evidence or () if cited.checked]


@pytest.mark.parametrize("read", [one, lambda text: imported(hypothesis=text)])
def test_a_markdown_answer_gives_all_four_parts(read):
    answer = read(LONG)
    assert (answer.from_text, answer.cause) == (True, CAUSE)
    assert answer.regions == ("fees.py:late_fee",)
    assert spans(answer) == [READS, MULTIPLIES]
    assert answer.verification == "Print `type(days)` before line 6.\nIt should be `str`."
    assert answer.falsifiability > 0.5


@pytest.mark.parametrize(
    "text",
    [
        f"{CAUSE}\n\n{OPENING}",
        f"{OPENING}\n\n{CAUSE}",
        f"{OPENING}\n\n{CAUSE}\n\n{OPENING}",
        f"{OPENING}\n\n**Root cause:** {CAUSE}\n\n**Fix:** Convert it, because it is text.",
        f"{OPENING}\n\n**Root cause**\n\n{CAUSE}",
        f"{OPENING}\n\n## Cause: {CAUSE}",
        f"{OPENING}\n\n- **Cause**: {CAUSE}\n- **Fix**: convert it",
        f"{OPENING}\r\n\r\n> {CAUSE}\r\n",
        f"{OPENING}\n\n{CAUSE.replace('by a ', 'by a' + chr(10))}",
        f"{OPENING} The problem is not a missing lock.\n\n{CAUSE}",
        f"{CAUSE} To fix this, call `int`. Print `days` to confirm.",
        f"```markdown\n{OPENING}\n\n### Root cause\n{CAUSE}\n```",
    ],
)
def test_the_cause_is_found_wherever_it_stands(text):
    assert read_prose(text).cause == CAUSE


@pytest.mark.parametrize(
    "text",
    [
        "Sure! Let me look.\n\nThe days are text.\n\nHope this helps!",
        "## Summary\nThe days are text.\n## Evidence\n- One line\n- Another\n- A third",
        "I first suspected `report`, but no. The days are text. Try printing `days`.",
        f"{OPENING}\n\nThe days are text.",
    ],
)
def test_a_cause_needs_no_word_that_announces_it(text):
    assert read_prose(text).cause == "The days are text."


@pytest.mark.parametrize(
    "address", ["127.0.0.1:5432", "`db.example.com:5432`", "https://pay.shop.eu:443", "db.local:80"]
)
def test_a_host_and_its_port_are_no_place(address):
    assert one(f"The cause is that nothing listens at {address} any more.").regions is None


def test_a_long_answer_that_states_no_cause_has_none_and_no_category():
    [answer] = analysed([OPENING], categoriser="embedding")
    assert (answer.cause, answer.category) == (None, None)


def test_meaning_is_compared_on_the_causes_and_is_unknown_without_one():
    rival = "The root cause is that two threads deadlock on one lock."
    same = analysed([f"{OPENING}\n\n{CAUSE}", CAUSE])
    rivals = analysed([f"{OPENING * 3}\n\n{cause}" for cause in (CAUSE, rival)])
    assert (hypothesis_entropy(same), hypothesis_entropy(rivals)) == (0, 1)
    assert hypothesis_entropy([*same, one(OPENING)]) is None


def test_only_the_cause_is_categorised():
    causes = {
        "The bug is that the code never awaits the promise.": "async_handling",
        "The root cause is that two threads deadlock on one lock.": "resource_contention",
    }
    answers = analysed([f"{OPENING * 3}\n\n{cause}" for cause in causes], categoriser="embedding")
    assert [answer.category for answer in answers] == list(causes.values())


@pytest.mark.parametrize(
    "name",
    [
        "`lock`",
        "awaitPromise",
        "async_worker()",
        "ThreadPool.acquire(int)",
        "src/env/config.py",
        "src/env/config.py:14",
        "config.py line 14",
        "line 14 of config.py",
        "`cast` in types.py (lines 5-6)",
        "org.shop.TypeCaster#cast",
        "std::mutex::lock",
        "the `wait` method of the `Lock` class",
        "the wait method of Lock",
        r"C:\app\deadlock.cs",
        "`TypeError.render`",
    ],
)
def test_no_spelling_of_a_name_reaches_the_categoriser(name):
    said = "The input is empty and {} uses it without a check."
    assert without_names(said.format(name)) == said.format("X")


@pytest.mark.parametrize("name", ["Semaphore", "Promise", "Config"])
def test_a_class_of_the_crash_that_is_an_english_word_sways_nothing(name):
    sample = Sample(id="s", trace=f"Error: no\n    at {name}.take (a.js:1:1)")
    said = "The value is wrong and {} uses it."
    named, masked = analysed([said.format(name), said.format("`f`")], sample, "embedding")
    assert named.category == masked.category


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("The bug is in **fees.py:5**, which reads text.", ("fees.py:late_fee",)),
        ("The days are text on line 5 of `fees.py`.", ("fees.py:late_fee",)),
        ("Line 10 passes the days as text.", ("fees.py:report",)),
        ("`late_fee` only multiplies. The bug is in `report`.", ("fees.py:report",)),
        ("The bug is not in `late_fee` but in `report`.", ("fees.py:report",)),
        ("The report function passes text to `late_fee`.", ("fees.py:report",)),
        ("The fault lies in `report` or `late_fee`.", ("fees.py:report", "fees.py:late_fee")),
        ("`late_fee` gets text.\n\n**Location:** `fees.py:10`", ("fees.py:report",)),
        (
            "| Cause | Text is multiplied. |\n|---|---|\n| Location | fees.py:10 |",
            ("fees.py:report",),
        ),
        (f"Text is multiplied:\n\n    {READS}", ("fees.py:late_fee",)),
        ("It crashes in `late_fee`, but the text comes from `report`.", ("fees.py:report",)),
        ("`days` is text.", None),
        ("Something is wrong with the input.", None),
    ],
)
def test_the_place_is_the_one_that_is_blamed(text, regions):
    assert one(text).regions == regions


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("The total method of Cart never checks its items.", "Cart.total"),
        ("`test_total` fails because `Cart.total` never checks.", "Cart.total"),
        ("It is empty.\n\n### Fix location\n- `shop.Cart.add(int)`", "shop.Cart.add(int)"),
    ],
)
def test_a_place_needs_no_source(text, place):
    assert one(text, BARE).regions == (SampleIndex(BARE).region(place),)


def test_given_locations_outrank_the_text_and_an_empty_list_still_abstains():
    assert imported(hypothesis=LONG, locations=["report"]).regions == ("fees.py:report",)
    assert imported(hypothesis=LONG, locations=[]).regions == ()
    assert imported(locations=["report"]).falsifiability is None


def test_a_judge_outranks_the_text_of_an_import_but_not_its_locations():
    judged = {
        "fault_location": "late_fee",
        "evidence_from_stack": [READS],
        "verification_code": "x",
    }
    answer = imported(
        {Followup.EXTRACTION: json.dumps(judged)}, hypothesis=LONG, locations=["report"]
    )
    assert (answer.from_text, answer.cause, answer.regions) == (False, CAUSE, ("fees.py:report",))
    assert spans(answer) == [READS]


def test_a_draft_in_an_imported_hypothesis_is_not_read():
    answer = imported(hypothesis=f"<think>The bug is in `report`.</think>\n{CAUSE}")
    assert (answer.cause, answer.regions) == (CAUSE, ("fees.py:late_fee",))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"It runs `{READS}` first.", [READS]),
        ("See fees.py:5,6 for it.", [f"{READS}\n    {MULTIPLIES}"]),
        ("See lines 1 and 5 of fees.py.", ["RATE = 0.25", READS]),
        ('It says "multiply sequence by non-int".', ["multiply sequence by non-int"]),
        (f"It does this:\n{READS}", [READS]),
        ("It runs `days = loan.weeks * 7` first.", [None]),
        ("It does this:\n```\ndays = loan.weeks * 7\n```", [None]),
        ("On line 5, 3 is read as text.", [READS]),
        ("See fees.py:99.", [None]),
        ("A call such as `late_fee(None)` fails too.", []),
        ("It is text. To fix this, write:\n```\ndays = int(days)\n```", []),
        ("It is text. To confirm, run:\n```\nprint(type(days))\n```", []),
    ],
)
def test_quotes_are_grounded_and_proposed_code_is_no_quote(text, found):
    assert spans(one(text)) == found


def test_without_sources_a_quote_is_neither_grounded_nor_invented_and_still_overlaps():
    quoting = f"It does this:\n```\n{READS}\n{MULTIPLIES}\n```"
    other = f"It does this:\n```\n12 : {READS}\n13 : weeks = days / 7\n```"
    answers = analysed([quoting, other], BARE)
    assert CellSummary(answers).grounded_share == 1
    assert CellSummary(answers[1:]).grounded_share is None
    assert jaccard(cited_evidence(answers)) == pytest.approx(1 / 3)
    assert chance_jaccard(cited_evidence(answers), lines=6) is None


def test_names_overlap_however_much_of_their_package_is_given():
    answers = analysed(["`shop.cart.Cart.total(int)` is wrong.", "Cart#total is wrong."], BARE)
    assert jaccard(cited_evidence(answers)) == 1


def test_answers_that_quote_nothing_have_no_overlap_rather_than_none_in_common():
    assert jaccard(cited_evidence(analysed(["The input is empty."] * 2))) is None


@pytest.mark.parametrize(
    "check",
    [
        "To confirm, print `days`.",
        "You can verify this by logging `days`.",
        "Set a breakpoint in `late_fee`.",
        "Check whether `days` is a string.",
        "Write `days` to stderr.",
    ],
)
def test_a_check_is_taken_with_its_prediction(check):
    prose = read_prose(f"{CAUSE} {check} If it is a number, I am wrong.")
    assert (prose.cause, prose.check) == (CAUSE, f"{check}\nIf it is a number, I am wrong.")


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "Check `days` before using it.",
        "### Fix\nCheck that `days` is a number.",
        "The function does this:\n\n1. Check if `days` is set.\n2. Multiply it.",
        "**Purpose:** To check the fee of a late loan.",
        "Further investigation is needed to confirm this.",
    ],
)
def test_an_answer_with_no_check_scores_zero_and_says_why(rest):
    answer = one(f"{CAUSE}\n\n{rest}")
    assert answer.offers_no_check
    assert (answer.falsifiability, answer.falsifiability_reason) == (0, "no check was offered")


@pytest.mark.parametrize(
    "piece", ["`", "*a ", "[a](", "a.", "a/", "> ", "- ", "f(", "line 1 ", "\ud83d"]
)
def test_degenerate_text_is_read_without_failing(piece):
    assert imported(hypothesis=f"{CAUSE}\n\n{piece * 3000}").cause.startswith(CAUSE)


@pytest.mark.parametrize(
    ("arm", "given"), [("free-text", LONG), ("skeleton", {"hypothesis": LONG})]
)
def test_the_gate_decides_on_prose_with_no_judge(arm, given):
    decision = Gate(setup=Setup(name="m", model="m", arm=arm)).decide(SAMPLE, [given] * 5)
    diagnosis = decision.diagnosis
    assert (diagnosis.category, diagnosis.region) == ("type_misuse", "fees.py:late_fee")
    assert [quote.span for quote in diagnosis.evidence] == [READS, MULTIPLIES]
    assert diagnosis.verification.startswith("Print `type(days)`")


def test_a_map_that_names_only_the_hypothesis_reads_it_as_text():
    setup = Setup(name="m", model="m", answer_map={"fault_hypothesis": "text"}, categoriser="none")
    raw = RawAnswer(1, Reply(json.dumps({"text": LONG.strip()})))
    assert analyse_answers([raw], CellContext(SAMPLE, setup)) == [one(LONG)]


@pytest.mark.parametrize(
    "reference",
    [
        "fees.py:5, 6",
        "fees.py:L5-L6",
        "fees.py (lines 5-6)",
        "**fees.py:5,6**",
        "lines 5 and 6 of fees.py",
    ],
)
def test_a_reference_finds_its_lines_however_they_are_listed(reference):
    assert SampleIndex(SAMPLE).ground(reference).units == (READS, MULTIPLIES)
    assert spans(one(f"See {reference}.")) == [f"{READS}\n    {MULTIPLIES}"]
