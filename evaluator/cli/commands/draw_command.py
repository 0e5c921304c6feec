"""`driftgate draw`."""

import shlex
from pathlib import Path
from typing import Annotated

import click

from evaluator.calibration.live_crashes import draw_crashes
from evaluator.cli.declaring import Argument, Option, from_signature
from evaluator.cli.options import COUNT, AsJson, Db, Force, Since, input_file, output_file
from evaluator.cli.output import print_result
from evaluator.common.files import check_replaceable, replacing
from evaluator.gate.policy import load_policy
from evaluator.reporting.words import counted, wrapped
from evaluator.store.database import open_database


@from_signature
def command(
    count: Annotated[int, Argument(COUNT)],
    out: Annotated[Path, output_file("The samples file to write, as .jsonl.", required=True)],
    policy: Annotated[Path | None, input_file("Only crashes that this policy decided.")],
    since: Since,
    seed: Annotated[int, Option(None, "Another seed gives another draw.", default=0)],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    if out.suffix.lower() != ".jsonl":
        raise click.UsageError(f"--out writes .jsonl, not {out.name}")
    policy_id = load_policy(policy, db).id if policy else None
    with open_database(db) as database:
        # An earlier draw cannot be made again, and may have been labelled.
        inputs = [database.path, policy]
        check_replaceable(out, lambda _: False, "empty", force=force, inputs=inputs)
        samples, total = draw_crashes(database, count, policy_id=policy_id, since=since, seed=seed)
    with replacing(out) as draft:
        lines = (sample.model_dump_json(exclude_defaults=True) + "\n" for sample in samples)
        draft.write_text("".join(lines), encoding="utf-8")
    text = (
        f"Drew {len(samples):,} of {counted(total, 'distinct live crash')} into {out}. Label "
        "them all, in the dashboard or with `driftgate labels export`. Then run `driftgate "
        f"sweep {shlex.quote(str(out))}` with the gate's setup, and `driftgate calibrate`."
    )
    document = {"drawn": len(samples), "crashes": total, "out": str(out)}
    print_result(as_json, document, wrapped(text, hang=0))
