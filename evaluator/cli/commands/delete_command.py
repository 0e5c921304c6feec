"""`driftgate delete`."""

import logging
from pathlib import Path

import click

from evaluator.cli.options import db_option, json_option
from evaluator.cli.output import print_json, print_text
from evaluator.common.errors import InputError

logger = logging.getLogger(__name__)


@click.command("delete")
@click.argument("name")
@db_option
@json_option
def command(name: str, db: Path | None, as_json: bool) -> None:
    """Delete a sweep and its answers. Labels are kept."""
    import asyncio

    from evaluator.sampler.batch_files import delete_all_files
    from evaluator.store.activity import sweep_lock
    from evaluator.store.batches import pending_batches
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import delete_sweep, find_sweep, sweep_setups

    with open_database(db) as database:
        sweep = find_sweep(database, name)
        if sweep.name != name:
            raise InputError(f"{name} stands for {sweep.name}; to delete it, give that name")
        with sweep_lock(database, name):
            for stored in sweep_setups(database, sweep):
                for batch in pending_batches(database, stored):
                    logger.warning(
                        "The batch %s is still billed, unless you cancel it with the provider.",
                        batch.provider_id or f"of {stored.name}",
                    )
                asyncio.run(delete_all_files(database, stored))
            delete_sweep(database, sweep)
    if as_json:
        print_json({"deleted": name})
    else:
        print_text(f"Deleted the sweep {name}. Its crashes' labels are kept.")
