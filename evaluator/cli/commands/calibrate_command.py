"""`driftgate calibrate`."""

import logging
from pathlib import Path

import click

from evaluator.cli.options import FILE, db_option, json_option
from evaluator.cli.output import force_option, print_json, print_text

log = logging.getLogger(__name__)

_DEFAULT_MAX_ERROR = 0.1


@click.command("calibrate")
@click.argument("name", required=False)
@click.option("--setup", metavar="NAME", help="Needed when the sweep has several.")
@click.option(
    "--max-error",
    type=float,
    metavar="SHARE",
    help=f"The share of shown diagnoses that may be wrong. Default: {_DEFAULT_MAX_ERROR}.",
)
@click.option(
    "--confidence",
    type=float,
    default=0.9,
    metavar="SHARE",
    help="How sure the guarantee is. Default: 0.9.",
)
@click.option(
    "--repeats", type=int, metavar="K", help="Certify for K answers a crash. Default: the sweep's."
)
@click.option(
    "--claim",
    type=click.Choice(["category", "region", "both", "hypothesis"]),
    help="What a diagnosis must get right. Default: the most that the labels can judge.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="SCORE",
    help="Write an uncertified policy with this threshold, in place of --max-error.",
)
@click.option(
    "--ask-all",
    is_flag=True,
    help="Decide on all the answers. Default: stop when the verdict is likely.",
)
@click.option("--out", type=FILE, help="Where to write the policy.")
@force_option
@db_option
@json_option
def command(
    name: str | None,
    setup: str | None,
    max_error: float | None,
    confidence: float,
    repeats: int | None,
    claim: str | None,
    threshold: float | None,
    ask_all: bool,
    out: Path | None,
    force: bool,
    db: Path | None,
    as_json: bool,
) -> None:
    """Certify when to show a diagnosis, and write a policy.

    NAME is a sweep of labelled crashes. The default is the latest sweep.
    """
    from evaluator.calibration.calibrate import calibrate
    from evaluator.calibration.certify import Target
    from evaluator.calibration.labelled import load_calibration_data
    from evaluator.common.files import check_replaceable, replacing
    from evaluator.exchange.own_files import is_policy
    from evaluator.gate.score import Claim
    from evaluator.reporting.calibration_text import calibration_text, headline, obstacle
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import find_sweep, setup_named

    if threshold is not None and max_error is not None:
        raise click.UsageError("--threshold certifies nothing: give it or --max-error, not both")
    target = Target(_DEFAULT_MAX_ERROR if max_error is None else max_error, confidence)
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
