"""`driftgate export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import click

from evaluator.cli.declaring import Argument, Option, from_signature
from evaluator.cli.options import AsJson, Db, Force, output_file
from evaluator.cli.output import print_result
from evaluator.common.files import check_replaceable
from evaluator.exchange.bundles import export_bundle, is_whole_bundle
from evaluator.exchange.exporting import export_answers, is_unedited_export
from evaluator.exchange.training import TrainingSet, export_training, held_out_path
from evaluator.reporting.words import counted
from evaluator.store.database import open_database
from evaluator.store.sweeps import find_sweep, setup_named, sweep_setups

_HELD_OUT_SHARE = 0.2


@from_signature
def command(
    name: Annotated[str, Argument()],
    out: Annotated[
        Path | None, output_file("A .jsonl, .jsonl.gz, .csv or .parquet file, or a .zip bundle.")
    ],
    training: Annotated[
        Path | None, output_file("A .jsonl file for the prompts and right answers, as chats.")
    ],
    hold_out: Annotated[
        float | None,
        Option(
            "SHARE",
            f"The share of labelled crashes kept out of --training. Default: {_HELD_OUT_SHARE}.",
            click.FloatRange(0, 1, max_open=True),
        ),
    ],
    setup: Annotated[str | None, Option("NAME", "Take --training from this setup alone.")],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    if (out is None) == (training is None):
        raise click.UsageError("give either --out or --training")
    if out and (setup or hold_out is not None):
        raise click.UsageError("--setup and --hold-out belong to --training")
    with open_database(db) as database:
        sweep = find_sweep(database, name)
        if out:
            as_bundle = out.suffix.lower() == ".zip"
            is_ours = is_whole_bundle if as_bundle else is_unedited_export
            expected = "an export as driftgate left it"
            check_replaceable(out, is_ours, expected, force=force, inputs=[database.path])
            export = export_bundle if as_bundle else export_answers
            count = export(database, sweep, out)
            document = {"answers": count, "out": str(out)}
            text = f"Wrote {counted(count, 'answer')} to {out}."
        elif training:
            setups = (
                [setup_named(database, sweep, setup)] if setup else sweep_setups(database, sweep)
            )
            share = _HELD_OUT_SHARE if hold_out is None else hold_out
            written = export_training(database, setups, training, share, force=force)
            document, text = _training_result(written, training)
    print_result(as_json, {"sweep": sweep.name} | document, text)


def _training_result(written: TrainingSet, path: Path) -> tuple[dict[str, Any], str]:
    held_out = str(held_out_path(path)) if written.held_out else None
    crashes = counted(written.crashes, "crash")
    lines = [f"Wrote {counted(written.examples, 'right answer')} on {crashes} to {path}."]
    if written.left_out:
        reasons = ", ".join(f"{count:,} {why}" for why, count in written.left_out.most_common())
        lines.append(f"Answers left out: {reasons}.")
    if held_out:
        lines += [
            f"Set aside {counted(len(written.held_out), 'crash')}. Test the tuned model on them:",
            f"  driftgate sweep {shlex.quote(held_out)} --model BASE --model TUNED --name tuned",
            "  driftgate compare tuned:BASE tuned:TUNED",
        ]
    else:
        lines.append("No crash was set aside, so test the tuned model on others.")
    return vars(written) | {"out": str(path), "held_out_samples": held_out}, "\n".join(lines)
