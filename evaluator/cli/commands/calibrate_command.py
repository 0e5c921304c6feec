"""`driftgate calibrate`."""

import logging
from pathlib import Path
from typing import Annotated

import click

from evaluator.calibration.calibrate import calibrate
from evaluator.calibration.certify import DEFAULT_ERROR, Target
from evaluator.calibration.draws import calibrate_draw, load_drawn_bugs, stored_draw
from evaluator.calibration.labelled import load_calibration_data
from evaluator.cli.declaring import Option, from_signature, switch
from evaluator.cli.options import AsJson, Db, Force, LatestSweep, output_file
from evaluator.cli.output import print_json, print_text
from evaluator.common.files import check_replaceable, replacing
from evaluator.exchange.replaceable_files import is_policy
from evaluator.gate.score import Claim
from evaluator.metrics.summary import MOST_PLACES
from evaluator.reporting.calibration_text import calibration_text, draw_lines, result_lines
from evaluator.reporting.trade_offs import details_text
from evaluator.store.database import open_database
from evaluator.store.sweeps import find_sweep, setup_named

log = logging.getLogger(__name__)

CLAIMS = click.Choice(["category", "region", "both", "hypothesis"])
SetupName = Annotated[str | None, Option("NAME", "Needed when the sweep has several setups.")]


@from_signature
def command(
    name: LatestSweep,
    setup: SetupName,
    max_error: Annotated[
        float | None,
        Option(
            "SHARE",
            f"The share of what is shown that may be wrong. Default: {DEFAULT_ERROR} or, on drawn "
            "labels, the bound that they attain.",
            float,
        ),
    ],
    confidence: Annotated[
        float, Option("SHARE", "How sure the guarantee is. Default: 0.9.", default=0.9)
    ],
    repeats: Annotated[
        int | None, Option("K", "Certify for K answers per crash. Default: the sweep's.", int)
    ],
    claim: Annotated[
        str | None,
        Option(
            None,
            "Certify this alone. Default: a cause and then places, as far as the labels judge.",
            CLAIMS,
        ),
    ],
    places: Annotated[
        int,
        Option(
            "K",
            f"List at most K places. Default: {MOST_PLACES}.",
            click.IntRange(1, MOST_PLACES),
            default=MOST_PLACES,
        ),
    ],
    threshold: Annotated[
        float | None,
        Option(
            "SCORE",
            "Write an uncertified policy with this threshold, in place of --max-error.",
            float,
        ),
    ],
    ask_all: Annotated[
        bool, switch("Decide on all the answers. Default: stop when the verdict is likely.")
    ],
    no_draw: Annotated[bool, switch("Use all the labels, and not those of `labels draw`.")],
    details: Annotated[bool, switch("Also print the score, the alternatives and each threshold.")],
    out: Annotated[Path | None, output_file("Where to write the policy.")],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """NAME is a sweep of labelled crashes. The default is the latest sweep."""
    if threshold is not None and max_error is not None:
        raise click.UsageError("--threshold certifies nothing: give it or --max-error, not both")
    target = Target(DEFAULT_ERROR if max_error is None else max_error, confidence)
    with open_database(db) as database:
        if out:
            check_replaceable(out, is_policy, "a policy", force=force, inputs=[database.path])
        stored = setup_named(database, find_sweep(database, name), setup)
        bound = None
        wanted, draw = Claim(claim) if claim else None, stored_draw(stored)
        if draw and not no_draw and threshold is None:
            looks = draw.rung.stopping.looks
            if repeats not in (None, looks[-1]) or (ask_all and len(looks) > 1):
                raise click.UsageError(
                    "the drawn labels hold for one rule; add --no-draw to change it"
                )
            drawn = load_drawn_bugs(database, stored, draw, wanted, places=places, record_look=True)
            calibration, bound = calibrate_draw(drawn, confidence, max_error)
            result = draw_lines(drawn, calibration, bound, out)
        else:
            data = load_calibration_data(
                database,
                stored,
                repeats,
                wanted,
                places=places,
                ask_all=ask_all,
                record_look=threshold is None,
            )
            calibration = calibrate(data, target, threshold)
            result = result_lines(calibration, out)
    if out:
        with replacing(out) as draft:
            draft.write_bytes(calibration.policy.to_json().encode())
    if as_json:
        print_json(calibration.as_json() | {"bound": bound})
        if not calibration.policy.certified:
            log.warning("%s", " ".join(result))
    else:
        print_text(calibration_text(calibration, result, db))
        if details:
            print_text(f"\n{details_text(calibration)}")
    log.info(f"Wrote the policy to {out}." if out else "No policy was written: name it with --out.")
