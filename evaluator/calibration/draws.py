"""A certificate from a few labels: fix the rule first, and label a draw of what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evaluator.calibration.bugs import Bugs, load_bugs
from evaluator.calibration.calibrate import Calibration, RungCalibration, with_places
from evaluator.calibration.certify import DEFAULT_ERROR, THRESHOLDS, Target, error_bound
from evaluator.calibration.labelled import RungData, count_look, rung_data
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.gate.binding import StrictRecord
from evaluator.gate.policy import Observed, Rung
from evaluator.gate.score import Claim
from evaluator.metrics.summary import MOST_PLACES
from evaluator.results.analysis import ANALYSIS_VERSION
from evaluator.results.cache import CellAgreement
from evaluator.store.activity import update_state
from evaluator.store.database import Database
from evaluator.store.labels import crash_labels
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
    """Whoever labelled some of the earlier draw has seen how it was going, so that was a look."""
    earlier = stored_draw(stored)
    if draw == earlier:
        return
    with database.transaction():
        if earlier and _label_count(database, earlier) > stored.state.get("labels_at_draw", 0):
            _count_look(database, stored, earlier, record=True)
        state = {"draw": draw.model_dump_json(), "labels_at_draw": _label_count(database, draw)}
        update_state(database, stored, state)


def _label_count(database: Database, draw: Draw) -> int:
    return sum(len(crash_labels(database, key)) for key in draw.crash_keys)


def _count_look(database: Database, stored: StoredSetup, draw: Draw, *, record: bool) -> int:
    return count_look(database, stored, "draw", digest(*draw.crash_keys), record=record)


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
        # The claim is not known yet, so draw by the score alone. Any claim shows only such bugs.
        reached = [rung.score.of(cell.agreement, None) for cell in bugs.cells]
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
    """1, and one more for each earlier draw whose labels were seen."""
    places: RungData | None = None
    """For a second rung, when a cause is drawn and every bug's place is labelled."""

    @property
    def unlabelled(self) -> list[CellAgreement]:
        """A bug whose answers do not make the claim is never shown, and needs no label."""
        showable = (cell for cell in self.cells if self.claim.is_made_by(cell.agreement))
        return [cell for cell in showable if not self.claim.is_labelled(cell.agreement)]


def load_drawn_bugs(
    database: Database,
    stored: StoredSetup,
    draw: Draw,
    claim: Claim | None = None,
    *,
    places: int = MOST_PLACES,
    record_look: bool = False,
) -> DrawnBugs:
    """Without a `claim`, for a cause and then places, as far as the labels judge them."""
    if draw.analysis_version != ANALYSIS_VERSION:
        raise InputError("answers are read differently since the labels were drawn; draw again")
    if claim and claim not in draw.claims:
        raise InputError(
            f"the labels were drawn for {draw.claims[0]}; draw again, or add --no-draw"
        )
    looks = draw.rung.stopping.looks
    bugs = load_bugs(database, stored, looks[-1], draw.crash_keys)
    cells = [cell for cell in bugs.cells if cell.cell.crash_key in draw.crash_keys]
    drawn = DrawnBugs(draw, bugs, cells, claim or _labelled_claim(draw.claims, cells))
    if drawn.unlabelled:
        return drawn
    drawn = replace(drawn, look=_count_look(database, stored, draw, record=record_look))
    if claim or drawn.claim is Claim.REGION or Claim.REGION not in bugs.claims:
        return drawn
    rung = bugs.new_rung(Claim.REGION, places=places, ask_all=len(looks) == 1)
    data = rung_data(database, bugs, rung, record_look)
    return replace(drawn, places=data) if data.risk_share else drawn


def _labelled_claim(claims: Sequence[Claim], cells: Sequence[CellAgreement]) -> Claim:
    """A cause, if the labels judge one on most of the bugs. Otherwise the most labelled claim.

    Harvested bugs have their places already, which must not hide the verdicts that are added.
    """
    answers = [cell.agreement for cell in cells]
    causes = [
        claim
        for claim in Claim
        if claim in claims and claim is not Claim.REGION
        if 2 * sum(claim.is_right(one) is not None for one in answers) > len(answers)
    ]
    return max(causes or claims, key=lambda claim: sum(map(claim.is_labelled, answers)))


def calibrate_draw(
    drawn: DrawnBugs, confidence: float, max_error: float | None = None
) -> tuple[Calibration, float | None]:
    """Also returns the exact bound that the labels attain, or None until all are given."""
    rung = replace(drawn.draw.rung.rule, claim=drawn.claim)
    data = RungData.of(rung, drawn.bugs.cells)
    data = replace(data, risk_share=0, look=drawn.look, drawn={*drawn.draw.crash_keys})
    step = data.labelled.step(rung.threshold or 0)
    # Drawing again until the bound is good enough would give false certificates.
    level = 1 - (1 - confidence) / 2 ** (drawn.look - 1)
    bound = None if drawn.unlabelled else error_bound(step.wrong, step.shown, level)
    if bound is None or bound == 1 or bound > (max_error or 1):
        uncertified = RungCalibration(data, Target(max_error or DEFAULT_ERROR, confidence), None)
        return Calibration(drawn.bugs, [uncertified]), bound
    certified = RungCalibration(data, Target(bound, confidence), rung.threshold)
    return with_places(drawn.bugs, certified, drawn.places), bound
