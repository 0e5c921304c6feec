"""A certificate from a few labels: fix the rule first, and label a draw of what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evaluator.calibration.bugs import Bugs, load_bugs
from evaluator.calibration.calibrate import Calibration, RungCalibration
from evaluator.calibration.certify import THRESHOLDS, Target, error_bound
from evaluator.calibration.labelled import RungData, count_look
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.gate.binding import StrictRecord
from evaluator.gate.policy import Observed, Rung
from evaluator.gate.score import Claim
from evaluator.results.analysis import ANALYSIS_VERSION
from evaluator.results.cache import CellAgreement
from evaluator.store.activity import update_state
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup


class Draw(StrictRecord):
    rung: Rung
    """Fixed from the answers alone, before any label was read."""
    claims: tuple[Claim, ...]
    """Those that labels on this draw can certify, the preferred one first."""
    crash_keys: tuple[str, ...]
    shown: int
    bugs: int
    """The rule shows `shown` of these."""
    analysis_version: int = ANALYSIS_VERSION


def stored_draw(stored: StoredSetup) -> Draw | None:
    return Draw.model_validate_json(text) if (text := stored.state.get("draw")) else None


def store_draw(database: Database, stored: StoredSetup, draw: Draw) -> None:
    with database.transaction():
        update_state(database, stored, {"draw": draw.model_dump_json()})


def new_draw(
    bugs: Bugs, count: int, coverage: float, seed: int, claim: Claim | None = None
) -> Draw:
    """Without a `claim`, the rule asks for all the answers, and either kind of label will do."""
    if not 0 < coverage <= 1:
        raise InputError(f"the coverage must be above 0 and at most 1, such as 0.3: {coverage}")
    [preferred] = bugs.claims_to_certify(claim or _usual_claim(bugs))[:1]
    rung = bugs.new_rung(preferred, places=1, ask_all=claim is None)
    if claim:
        reached = RungData.of(rung, bugs.cells).replay.max_show_thresholds
    else:
        # No claim's own vetoes apply yet, so whichever is labelled shows a part of these bugs.
        reached = [rung.score.of(cell.agreement, Claim.HYPOTHESIS) for cell in bugs.cells]
    scores = np.array(reached)
    counts = {threshold: int((scores >= threshold).sum()) for threshold in reversed(THRESHOLDS)}
    enough = [threshold for threshold, shown in counts.items() if shown >= count]
    if not enough:
        raise InputError(
            f"{count} bugs cannot be drawn: of the {len(bugs.cells):,} in {bugs.stored.name}, at "
            f"most {counts[THRESHOLDS[0]]:,} can be shown. Sweep more crashes, or lower --count"
        )
    threshold = min(enough, key=lambda each: abs(counts[each] - coverage * len(bugs.cells)))
    keys = [cell.cell.crash_key for cell in bugs.cells]
    shown = [key for key, score in zip(keys, scores, strict=True) if score >= threshold]
    others = [] if claim else [other for other in bugs.claims if other is not preferred]
    return Draw(
        rung=Rung.of(
            replace(rung, threshold=threshold), Observed(labelled=0, shown=0, wrong=0), None
        ),
        claims=(preferred, *others),
        crash_keys=tuple(sorted(shown, key=lambda key: digest(seed, key))[:count]),
        shown=len(shown),
        bugs=len(keys),
    )


def _usual_claim(bugs: Bugs) -> Claim | None:
    """Agreement foretells a right place. Only a tried fix foretells a right cause."""
    if "fix_share" in bugs.signals and Claim.HYPOTHESIS in bugs.claims:
        return Claim.HYPOTHESIS
    return Claim.REGION if Claim.REGION in bugs.claims else None


@dataclass(frozen=True)
class DrawnBugs:
    """A stored draw, with the labels that its bugs have now."""

    draw: Draw
    bugs: Bugs
    cells: Sequence[CellAgreement]
    claim: Claim
    look: int = 1
    """1, and one more for each earlier draw whose result was seen."""

    @property
    def unlabelled(self) -> list[CellAgreement]:
        return [cell for cell in self.cells if not self.claim.is_labelled(cell.agreement)]


def load_drawn_bugs(
    database: Database,
    stored: StoredSetup,
    draw: Draw,
    claim: Claim | None = None,
    *,
    record_look: bool = False,
) -> DrawnBugs:
    """By default, for the claim that most of the drawn bugs are labelled for."""
    if draw.analysis_version != ANALYSIS_VERSION:
        raise InputError("answers are read differently since the labels were drawn; draw again")
    if claim and claim not in draw.claims:
        raise InputError(
            f"the labels were drawn for {draw.claims[0]}; draw again, or add --no-draw"
        )
    bugs = load_bugs(database, stored, draw.rung.stopping.looks[-1], draw.crash_keys)
    cells = [cell for cell in bugs.cells if cell.cell.crash_key in draw.crash_keys]
    chosen = claim or max(
        draw.claims, key=lambda each: sum(each.is_labelled(cell.agreement) for cell in cells)
    )
    drawn = DrawnBugs(draw, bugs, cells, chosen)
    name, record = digest(*draw.crash_keys), record_look and not drawn.unlabelled
    return replace(drawn, look=count_look(database, stored, "draw", name, record=record))


def calibrate_draw(
    drawn: DrawnBugs, confidence: float, max_error: float | None = None
) -> tuple[Calibration, float | None]:
    """Also returns the exact bound that the labels attain, or None until all are given."""
    rung = replace(drawn.draw.rung.rule, claim=drawn.claim)
    data = replace(
        RungData.of(rung, list(drawn.cells)), risk_share=0, look=drawn.look, is_drawn=True
    )
    step = data.labelled.step(rung.threshold or 0)
    # Drawing again until the bound is good enough would give false certificates.
    level = 1 - (1 - confidence) / 2 ** (drawn.look - 1)
    bound = None if drawn.unlabelled else error_bound(step.wrong, step.shown, level)
    is_certified = bound is not None and bound < 1 and bound <= (max_error or 1)
    target = Target(bound if bound and is_certified else max_error or 0.1, confidence)
    calibrated = RungCalibration(data, target, rung.threshold if is_certified else None)
    return Calibration(drawn.bugs, [calibrated]), bound
