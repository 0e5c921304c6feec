"""`driftgate calibrate`."""

import logging
from pathlib import Path
from typing import Annotated

import click

from evaluator.calibration.calibrate import calibrate
from evaluator.calibration.certify import Target
from evaluator.calibration.labelled import load_calibration_data
from evaluator.cli.declaring import Option, from_signature, switch
from evaluator.cli.options import AsJson, Db, Force, LatestSweep, output_file
from evaluator.cli.output import print_json, print_text
from evaluator.common.files import check_replaceable, replacing
from evaluator.exchange.replaceable_files import is_policy
from evaluator.gate.score import Claim
from evaluator.reporting.calibration_text import calibration_text, headline, obstacle
from evaluator.store.database import open_database
from evaluator.store.sweeps import find_sweep, setup_named

log = logging.getLogger(__name__)

_MAX_ERROR = 0.1


@from_signature
def command(
    name: LatestSweep,
    setup: Annotated[str | None, Option("NAME", "Needed when the sweep has several setups.")],
    max_error: Annotated[
        float | None,
        Option(
            "SHARE",
            f"The share of shown diagnoses that may be wrong. Default: {_MAX_ERROR}.",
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
            "What a diagnosis must get right. Default: the most that the labels can judge.",
            click.Choice(["category", "region", "both", "hypothesis"]),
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
    out: Annotated[Path | None, output_file("Where to write the policy.")],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """NAME is a sweep of labelled crashes. The default is the latest sweep."""
    if threshold is not None and max_error is not None:
        raise click.UsageError("--threshold certifies nothing: give it or --max-error, not both")
    target = Target(_MAX_ERROR if max_error is None else max_error, confidence)
    with open_database(db) as database:
        if out:
            check_replaceable(out, is_policy, "a policy", force=force, inputs=[database.path])
        stored = setup_named(database, find_sweep(database, name), setup)
        data = load_calibration_data(
            database, stored, repeats, Claim(claim) if claim else None, ask_all=ask_all
        )
    calibration = calibrate(data, target, threshold)
    if out:
        with replacing(out) as draft:
            draft.write_bytes(calibration.policy.to_json().encode())
    if not as_json:
        print_text(calibration_text(calibration))
    else:
        print_json(calibration.as_json())
        if not calibration.policy.certified:
            log.warning("%s %s", headline(calibration), obstacle(calibration) or "")
    if data.identical:
        log.warning(
            "Labelled samples that repeat another's content under their own id: %d. Each counts as "
            "a crash of its own; if they are copies, the guarantee is weaker than stated.",
            data.identical,
        )
    log.info(f"Wrote the policy to {out}." if out else "No policy was written: name it with --out.")
