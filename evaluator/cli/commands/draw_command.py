"""`driftgate draw`."""

from pathlib import Path

import click

from evaluator.cli.options import EXISTING_FILE, FILE, db_option, json_option, since_option
from evaluator.cli.output import force_option, print_json, print_text


@click.command("draw")
@click.argument("count", type=click.IntRange(min=1))
@click.option("--out", required=True, type=FILE, help="The samples file to write, as .jsonl.")
@click.option("--policy", type=EXISTING_FILE, help="Only crashes that this policy decided.")
@since_option
@click.option("--seed", type=int, default=0, help="Another seed gives another draw.")
@force_option
@db_option
@json_option
def command(
    count: int,
    out: Path,
    policy: Path | None,
    since: str,
    seed: int,
    force: bool,
    db: Path | None,
    as_json: bool,
) -> None:
    """Draw live crashes at random, shown and withheld alike, to label and recalibrate on."""
    import shlex

    from evaluator.calibration.drawing import draw_crashes
    from evaluator.common.files import check_replaceable, replacing
    from evaluator.gate.policy import load_policy
    from evaluator.reporting.words import counted, wrapped
    from evaluator.store.database import open_database

    if out.suffix.lower() != ".jsonl":
        raise click.UsageError(f"--out writes .jsonl, not {out.name}")
    policy_id = load_policy(policy).summary.id if policy else None
    with open_database(db) as database:
        # An earlier draw cannot be made again, and may have been labelled.
        inputs = [database.path, policy]
        check_replaceable(out, lambda _: False, "empty", force=force, inputs=inputs)
        samples, total = draw_crashes(database, count, policy_id=policy_id, since=since, seed=seed)
    with replacing(out) as draft:
        lines = (sample.model_dump_json(exclude_defaults=True) + "\n" for sample in samples)
        draft.write_text("".join(lines), encoding="utf-8")
    if as_json:
        print_json({"drawn": len(samples), "crashes": total, "out": str(out)})
        return
    print_text(
        wrapped(
            f"Drew {len(samples):,} of {counted(total, 'distinct live crash')} into {out}. Label "
            "them all, in the dashboard or with `driftgate labels export`. Then run `driftgate "
            f"sweep {shlex.quote(str(out))}` with the gate's setup, and `driftgate calibrate`.",
            hang=0,
        )
    )
