"""The report as one HTML file that loads nothing from anywhere."""

import json
from pathlib import Path
from typing import Any

from markupsafe import Markup
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from evaluator.common.files import replacing
from evaluator.reporting import panels
from evaluator.reporting.charts.cells import CAUSE_AXIS, RIVALS_KEY, heat_map
from evaluator.reporting.charts.frame import CONFIG, Palette
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.markup import TEMPLATES, render
from evaluator.reporting.notes import named_warnings, notes
from evaluator.reporting.overview import overview_text
from evaluator.reporting.policy_replay import PolicyReplay
from evaluator.reporting.report import Report, build_report
from evaluator.reporting.tables import (
    Table,
    merge_shared_notes,
    metrics_table,
    outcomes_table,
    setup_entry,
)
from evaluator.results.browsing import CellFilter, cell_values, sample_page, spots
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep
from evaluator.version import VERSION

_SAMPLES_SHOWN = 40
_DRIFTS_SHOWN = 10


def write_html_report(
    database: Database, sweep: StoredSweep, path: Path, replay: PolicyReplay | None = None
) -> None:
    report = build_report(database, sweep)
    summaries = report.summaries
    palette = Palette.of([setup.stored.setup for setup in report.setups])
    estimates, how_to_read = panels.main_panels(summaries, palette)
    page = render(
        TEMPLATES / "report.html",
        "page",
        report=report,
        version=VERSION,
        overview=overview_text(summaries),
        warnings=named_warnings(report.setups),
        outcomes=outcomes_table(report.setups, palette),
        how_to_read=how_to_read,
        estimates=estimates,
        mixes=[*panels.mix_panels(summaries), *panels.depth_panels(summaries, palette)],
        **_samples(database, report, palette),
        drifts=_drifts(report, palette),
        metrics=metrics_table(summaries, palette),
        notes=merge_shared_notes(
            {setup.stored.name: notes(setup) for setup in report.setups}, palette
        ),
        replay=replay,
        specification=_specification,
        styles=Markup((TEMPLATES / "parts.css").read_text(encoding="utf-8")),
    )
    # Added last, since `render` would alter the control characters in the library's strings.
    page = page.replace("<script data-plotly>", f"<script>{get_plotlyjs()}", 1)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _specification(figure: Figure) -> dict[str, Any]:
    return {**json.loads(figure.to_json()), "config": CONFIG}


def _samples(database: Database, report: Report, palette: Palette) -> dict[str, Any]:
    setups = [setup.stored for setup in report.setups]
    names = {stored.id: stored.name for stored in setups}
    everything = CellFilter(tuple(names))
    shown = sample_page(database, everything, "stability", "worst", _SAMPLES_SHOWN, 0)
    cells = cell_values(database, setups, shown, "stability")
    return {
        "maps": [
            panels.map_panel(key, spots(database, everything, key), report.sweep.cutoffs, names)
            for key in panels.MAPPED_MEASURES
        ],
        "pattern_key": panels.PATTERN_KEY,
        "cause_axis": CAUSE_AXIS,
        "heat": panels.Panel(
            f"Agreement by sample, up to the {_SAMPLES_SHOWN} lowest",
            f"{panels.STABILITY.explanation} {panels.MARKS} {RIVALS_KEY}",
            heat_map(shown, setups, cells, "stability", palette) if shown else None,
        ),
    }


def _drifts(report: Report, palette: Palette) -> Table:
    cutoffs = report.sweep.cutoffs
    rows = [
        (cell.sample_id, setup_entry(cell.setup, palette), describe_drift(cell, cutoffs))
        for cell in report.drifting[:_DRIFTS_SHOWN]
    ]
    return Table(["Sample", "Setup", "How it drifts"], rows, words=3)
