"""A calibration as figures and tables: what it shows, what it costs, and what else could be."""

from collections.abc import Sequence

from evaluator.calibration.calibrate import Calibration, Tally
from evaluator.calibration.certify import Scored, Step, risk_steps
from evaluator.calibration.labelled import CalibrationData, ScoredCrash
from evaluator.reporting.calibration_text import ALTERNATIVES, ONLY_WHEN_KNOWN, answers_text
from evaluator.reporting.tables import Entry, Table
from evaluator.reporting.words import UNKNOWN, counted, dollars, number, percent

_COLUMNS = (
    "Shown",
    "Coverage",
    "Answers a verdict",
    "Dollars a verdict",
    "Wrong",
    "Error",
    "AUROC",
)


def key_figures(calibration: Calibration) -> dict[str, Entry]:
    tally, data = calibration.tally, calibration.data
    status = "certified" if calibration.policy.certified else "not certified"
    shown = Entry(f"{tally.shown:,}", f"{percent(tally.coverage)} of {tally.labelled:,} labelled")
    wrong = Entry(
        f"{tally.wrong:,g}",
        f"{percent(tally.error)} of those shown" if tally.shown else "none is shown",
    )
    if not tally.labelled:
        count, crashes = sum(map(calibration.shows, data.crashes)), len(data.crashes)
        shown = Entry(f"{count:,}", f"{percent(count / crashes)} of {counted(crashes, 'crash')}")
        wrong = Entry(UNKNOWN, "no crash is labelled")
    return {
        "Threshold": Entry("none" if tally.threshold is None else f"{tally.threshold:g}", status),
        "Diagnoses shown": shown,
        "Wrong among them": wrong,
        "Answers a verdict": Entry(answers_text(tally), f"on average, of at most {data.repeats}"),
        "Dollars a verdict": Entry(dollars(tally.cost), "at what the sweep's answers cost"),
    }


def alternatives_table(calibration: Calibration) -> Table:
    ours = "This policy" if calibration.policy.certified else "This policy (uncertified)"
    rows = [[ours, *_figures(calibration.tally)]]
    for key, tally in calibration.alternatives.items():
        if tally or key not in ONLY_WHEN_KNOWN:
            rows.append([ALTERNATIVES[key].capitalize(), *_figures(tally)])
    return Table(["Way of deciding", *_COLUMNS], rows)


def repeats_table(calibration: Calibration) -> Table:
    rows = [
        [
            f"{size}, with "
            + (f"the threshold {tally.threshold:g}" if tally.threshold else "no threshold"),
            *_figures(tally),
        ]
        for size, tally in calibration.by_repeats.items()
    ]
    return Table(["Answers at most", *_COLUMNS], rows)


def _figures(tally: Tally | None) -> list[str]:
    if tally is None:
        return [UNKNOWN] * len(_COLUMNS)
    return [
        f"{tally.shown:,}",
        percent(tally.coverage),
        answers_text(tally),
        dollars(tally.cost),
        f"{round(tally.wrong, 1):,g}",
        percent(tally.error),
        "" if tally.auroc is None else number(tally.auroc),
    ]


def coverage_steps(data: CalibrationData) -> list[Step]:
    """Of every crash, labelled or not. Only their `shown` means anything."""
    return risk_steps(Scored(crash.max_show_threshold, wrong=False) for crash in data.crashes)


def flipped(before: Calibration, after: Calibration) -> Sequence[ScoredCrash]:
    """The crashes of both whose verdict differs, as `after` scores them, highest first."""
    shown = {crash.sample_id: before.shows(crash) for crash in before.data.crashes}
    changed = (
        crash
        for crash in after.where_it_stops()
        if crash.sample_id in shown and shown[crash.sample_id] != after.shows(crash)
    )
    return sorted(changed, key=lambda crash: -crash.score)
