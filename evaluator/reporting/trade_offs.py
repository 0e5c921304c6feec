"""One rung's calibration as figures and tables: what it shows, and what else could be."""

from itertools import compress

from evaluator.calibration.calibrate import ALTERNATIVES, Calibration, RungCalibration, Tally
from evaluator.calibration.certify import Scored, Step, risk_steps
from evaluator.calibration.labelled import RungData
from evaluator.reporting.calibration_text import terms
from evaluator.reporting.decision_text import exact_percent
from evaluator.reporting.tables import Entry, Table
from evaluator.reporting.words import (
    UNKNOWN,
    counted,
    dollars,
    number,
    percent,
    plain_table,
    wrapped,
)

_COLUMNS = ("Shown", "Coverage", "Answers", "Dollars", "Wrong", "Error", "AUROC")
_CURVE_ROWS = 10
_UNKNOWN = (UNKNOWN, dollars(None))


def key_figures(rung: RungCalibration) -> dict[str, Entry]:
    tally, repeats = rung.tally, rung.data.rung.stopping.looks[-1]
    status = "certified" if rung.certified else "not certified"
    shown = Entry(f"{tally.shown:,}", f"{percent(tally.coverage)} of {tally.labelled:,} labelled")
    wrong = Entry(
        f"{tally.wrong:,g}",
        f"{percent(tally.error)} of those shown" if tally.shown else "none is shown",
    )
    if not tally.labelled:
        count, bugs = len(rung.shown_ids), len(rung.data.cells)
        shown = Entry(f"{count:,}", f"{percent(count / max(bugs, 1))} of {counted(bugs, 'bug')}")
        wrong = Entry(UNKNOWN, "no bug is labelled")
    return {
        "Threshold": Entry("none" if tally.threshold is None else f"{tally.threshold:g}", status),
        "Shown": shown,
        "Wrong among them": wrong,
        "Answers a verdict": Entry(_answers(tally), f"on average, of at most {repeats}"),
        "Dollars a verdict": Entry(
            dollars(tally.cost_per_verdict), "at what the sweep's answers cost"
        ),
    }


def alternatives_table(rung: RungCalibration) -> Table:
    rows = [["This policy" if rung.certified else "This policy (uncertified)", *_row(rung.tally)]]
    known = (key for key in ALTERNATIVES if key in rung.alternatives)
    rows += [[ALTERNATIVES[key], *_row(rung.alternatives[key])] for key in known]
    return Table(["Way of deciding", *_COLUMNS], rows)


def repeats_table(rung: RungCalibration) -> Table:
    rows = [
        [f"{size}, with the threshold {tally.threshold:g}", *_row(tally)]
        if tally.threshold
        else [f"{size}, with no threshold", *_row(tally)]
        for size, tally in rung.by_repeats.items()
    ]
    return Table(["Answers at most", *_COLUMNS], rows)


def _curve_table(rung: RungCalibration) -> Table:
    """The first point in each tenth of coverage, and the chosen one."""
    firsts = {int(point.coverage * _CURVE_ROWS): point for point in reversed(rung.curve)}
    rows = [
        [
            f"{point.threshold:.2f}{' <' * (point.threshold == rung.threshold)}",
            *(f"{point.shown:,}", percent(point.coverage), f"{point.wrong:,}"),
            *(percent(point.error), percent(point.bound)),
        ]
        for point in rung.curve
        if point in firsts.values() or point.threshold == rung.threshold
    ]
    bound = f"{exact_percent(rung.target.confidence)} bound"
    return Table(["Threshold", "Shown", "Coverage", "Wrong", "Error", bound], rows)


def _answers(tally: Tally) -> str:
    return UNKNOWN if tally.answers_per_verdict is None else f"{tally.answers_per_verdict:.1f}"


def _row(tally: Tally) -> list[str]:
    return [
        f"{tally.shown:,}",
        percent(tally.coverage),
        _answers(tally),
        dollars(tally.cost_per_verdict),
        f"{round(tally.wrong, 1):,g}",
        percent(tally.error),
        "" if tally.auroc is None else number(tally.auroc),
    ]


def details_text(calibration: Calibration) -> str:
    """What `calibrate --details` adds."""
    sections = []
    for rung in calibration.rungs:
        lines = (wrapped(f"{name}: {text}.") for name, text in terms(rung.data.rung).items())
        sections.append("\n".join([f"The rung for `{rung.data.claim.verdict}`", *lines]))
        if rung.tally.labelled and not rung.data.is_drawn:
            tables = (alternatives_table(rung), repeats_table(rung), _curve_table(rung))
            sections += map(_as_text, tables)
    return "\n\n".join(sections)


def _as_text(table: Table) -> str:
    """Unknown values are left blank, and a column that has no other is left out."""
    rows = [["" if cell in _UNKNOWN else str(cell) for cell in row] for row in table.rows]
    known = [any(column) for column in zip(*rows, strict=True)]
    headings = [*map(str, compress(table.headings, known))]
    return plain_table(headings, ([*compress(row, known)] for row in rows))


def coverage_steps(data: RungData) -> list[Step]:
    """Of every bug, labelled or not. Only their `shown` means anything."""
    return risk_steps(Scored(highest, False) for highest in data.replay.max_show_thresholds)
