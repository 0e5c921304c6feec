"""The calibration that the URL asks for. The Threshold page and the label form both use it."""

from typing import NamedTuple

import streamlit as st

from dashboard import address
from evaluator.calibration.calibrate import Calibration, calibrate
from evaluator.calibration.certify import Target
from evaluator.calibration.draws import Draw, DrawnBugs, load_drawn_bugs, stored_draw
from evaluator.calibration.labelled import CalibrationData, count_look, load_calibration_data
from evaluator.gate.score import Claim
from evaluator.results.cache import refresh, revisions
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

ERRORS = range(1, 51)
CONFIDENCES = (50, 80, 85, 90, 95, 99)
THRESHOLDS = [step / 100 for step in range(1, 101)]
CLAIMS = {
    Claim.CATEGORY: "The category",
    Claim.REGION: "The place",
    Claim.BOTH: "Category and place",
    Claim.HYPOTHESIS: "The hypothesis",
}
NO_DRAW = "no_draw"
"""The URL parameter that does what `calibrate --no-draw` does."""
_REPEATS = range(2, 1001)


class Choice(NamedTuple):
    """Each field is a URL parameter. `error` and `confidence` are percentages."""

    error: int = 10
    confidence: int = 90
    repeats: int | None = None
    claim: Claim | None = None
    threshold: float | None = None

    @classmethod
    def from_address(cls, prefix: str = "") -> "Choice":
        default = cls()
        return cls(
            address.chosen(f"{prefix}error", ERRORS, default.error, "target error"),
            address.chosen(f"{prefix}confidence", CONFIDENCES, default.confidence),
            address.chosen(f"{prefix}repeats", _REPEATS, None, "number of answers"),
            address.chosen(f"{prefix}claim", Claim, None),
            address.chosen(f"{prefix}threshold", THRESHOLDS, None),
        )

    def to_address(self, prefix: str) -> None:
        for name, value in self._asdict().items():
            address.put(prefix + name, None if value == self._field_defaults[name] else value)

    @property
    def target(self) -> Target:
        return Target(self.error / 100, self.confidence / 100)

    def __str__(self) -> str:
        aim = f"a target of {self.error}% at {self.confidence}% confidence"
        words = (
            f"the threshold {self.threshold:g}, set by hand" if self.threshold else aim,
            self.repeats and f"with {self.repeats} answers",
            self.claim and f"judging {CLAIMS[self.claim].lower()}",
        )
        return ", ".join(word for word in words if word)


def data(
    database: Database, stored: StoredSetup, repeats: int | None, claim: Claim | None
) -> CalibrationData:
    refresh(database, stored)
    return _data(revisions(database, [stored]), repeats, claim, database, stored)


def drawn_bugs(
    database: Database, stored: StoredSetup, *, record_look: bool = False
) -> DrawnBugs | None:
    """None unless the setup has a draw, and the URL does not set it aside."""
    if NO_DRAW in st.query_params or not (draw := stored_draw(stored)):
        return None
    refresh(database, stored)
    return _drawn(repr((revisions(database, [stored]), draw)), record_look, database, stored, draw)


def calibration(database: Database, stored: StoredSetup, choice: Choice) -> Calibration:
    """A test that the page shows counts as a look, as that of `calibrate` does."""
    scored = data(database, stored, choice.repeats, choice.claim)
    for rung in scored.rungs:
        if rung.risk_share and choice.threshold is None and not database.read_only:
            count_look(database, stored, rung.claim, len(rung.labelled_cells), record=True)
    return _calibrated(repr((revisions(database, [stored]), choice)), scored, choice)


@st.cache_resource(max_entries=8, show_spinner=False)
def _data(
    version: object,
    repeats: int | None,
    claim: Claim | None,
    _database: Database,
    _stored: StoredSetup,
) -> CalibrationData:
    return load_calibration_data(_database, _stored, repeats, claim)


@st.cache_resource(max_entries=4, show_spinner=False)
def _drawn(
    key: str, record_look: bool, _database: Database, _stored: StoredSetup, _draw: Draw
) -> DrawnBugs:
    return load_drawn_bugs(_database, _stored, _draw, record_look=record_look)


@st.cache_resource(max_entries=64, show_spinner=False)
def _calibrated(key: str, _scored: CalibrationData, _choice: Choice) -> Calibration:
    return calibrate(_scored, _choice.target, _choice.threshold)
