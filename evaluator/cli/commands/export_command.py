"""`driftgate export`."""

from pathlib import Path

import click

from evaluator.cli.options import FILE, db_option, json_option
from evaluator.cli.output import print_json, print_text


@click.command("export")
@click.argument("name")
@click.option("--out", required=True, type=FILE, help="A .jsonl, .jsonl.gz, .csv or .parquet file.")
@db_option
@json_option
def command(name: str, out: Path, db: Path | None, as_json: bool) -> None:
    """Write a sweep's answers, raw and analysed, one to a row."""
    from evaluator.exchange.exporting import export_answers
    from evaluator.reporting.words import counted
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import find_sweep

    with open_database(db) as database:
        sweep = find_sweep(database, name)
        count = export_answers(database, sweep, out)
    if as_json:
        print_json({"sweep": sweep.name, "answers": count, "out": str(out)})
    else:
        print_text(f"Wrote {counted(count, 'answer')} to {out}.")
