"""`driftgate export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.options import FILE, db_option, json_option
from evaluator.cli.output import force_option, print_json, print_text

if TYPE_CHECKING:
    from evaluator.exchange.training import TrainingSet

_HELD_OUT_SHARE = 0.2


@click.command("export")
@click.argument("name")
@click.option(
    "--out", type=FILE, help="A .jsonl, .jsonl.gz, .csv or .parquet file, or a .zip bundle."
)
@click.option(
    "--training", type=FILE, help="A .jsonl file for the prompts and right answers, as chats."
)
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help=f"The share of labelled crashes kept out of --training. Default: {_HELD_OUT_SHARE}.",
)
@click.option("--setup", metavar="NAME", help="Take --training from this setup alone.")
@force_option
@db_option
@json_option
def command(
    name: str,
    out: Path | None,
    training: Path | None,
    hold_out: float | None,
    setup: str | None,
    force: bool,
    db: Path | None,
    as_json: bool,
) -> None:
    """Write a sweep's answers one to a row, the whole sweep as a bundle, or a training set."""
    from evaluator.common.files import check_replaceable
    from evaluator.exchange.bundles import export_bundle
    from evaluator.exchange.exporting import export_answers
    from evaluator.exchange.own_files import is_answers_export, is_bundle
    from evaluator.exchange.training import export_training
    from evaluator.reporting.words import counted
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import find_sweep, setup_named, sweep_setups

    if (out is None) == (training is None):
        raise click.UsageError("give either --out or --training")
    if out and (setup or hold_out is not None):
        raise click.UsageError("--setup and --hold-out belong to --training")
    with open_database(db) as database:
        sweep = find_sweep(database, name)
        if out:
            as_bundle = out.suffix.lower() == ".zip"
            check_replaceable(
                out,
                is_bundle if as_bundle else lambda path: is_answers_export(path, database, sweep),
                "an export as driftgate left it",
                force=force,
                inputs=[database.path],
            )
            export = export_bundle if as_bundle else export_answers
            count = export(database, sweep, out)
            document = {"answers": count, "out": str(out)}
            text = f"Wrote {counted(count, 'answer')} to {out}."
        elif training:
            one = setup and setup_named(database, sweep, setup)
            setups = [one] if one else sweep_setups(database, sweep)
            share = _HELD_OUT_SHARE if hold_out is None else hold_out
            written = export_training(database, setups, training, share, force=force)
            document, text = _told(written, training)
    if as_json:
        print_json({"sweep": sweep.name} | document)
    else:
        print_text(text)


def _told(written: "TrainingSet", path: Path) -> tuple[dict[str, Any], str]:
    import shlex

    from evaluator.exchange.training import held_out_path
    from evaluator.reporting.words import counted

    aside = str(held_out_path(path)) if written.held_out else None
    crashes = counted(written.crashes, "crash")
    lines = [f"Wrote {counted(written.examples, 'right answer')} on {crashes} to {path}."]
    if written.left_out:
        reasons = ", ".join(f"{count:,} {why}" for why, count in written.left_out.most_common())
        lines.append(f"Answers left out: {reasons}.")
    if aside:
        lines += [
            f"Set aside {counted(len(written.held_out), 'crash')}. Test the tuned model on them:",
            f"  driftgate sweep {shlex.quote(aside)} --model BASE --model TUNED --name tuned",
            "  driftgate compare tuned:BASE tuned:TUNED",
        ]
    else:
        lines.append("No crash was set aside, so test the tuned model on others.")
    return vars(written) | {"out": str(path), "held_out_samples": aside}, "\n".join(lines)
