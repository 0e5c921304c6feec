"""`driftgate delete`."""

import asyncio
import logging
from typing import Annotated

from evaluator.cli.declaring import Argument, from_signature
from evaluator.cli.options import AsJson, Db
from evaluator.cli.output import print_result
from evaluator.common.errors import InputError
from evaluator.sampler.batch_files import delete_all_files
from evaluator.store.activity import sweep_lock
from evaluator.store.batches import pending_batches
from evaluator.store.database import open_database
from evaluator.store.sweeps import delete_sweep, find_sweep, sweep_setups

log = logging.getLogger(__name__)


@from_signature
def command(name: Annotated[str, Argument()], db: Db, as_json: AsJson) -> None:
    with open_database(db) as database:
        sweep = find_sweep(database, name)
        if sweep.name != name:
            raise InputError(f"{name} stands for {sweep.name}; to delete it, give that name")
        with sweep_lock(database, name):
            for stored in sweep_setups(database, sweep):
                for batch in pending_batches(database, stored):
                    log.warning(
                        "The batch %s is still billed, unless you cancel it with the provider.",
                        batch.provider_id or f"of {stored.name}",
                    )
                asyncio.run(delete_all_files(database, stored))
            delete_sweep(database, sweep)
    print_result(
        as_json, {"deleted": name}, f"Deleted the sweep {name}. Its crashes' labels are kept."
    )
