"""`driftgate list`."""

from evaluator.cli.declaring import from_signature
from evaluator.cli.options import AsJson, Db
from evaluator.cli.output import print_result
from evaluator.reporting.sweep_text import listing_text, sweep_listing
from evaluator.store.database import database_path, open_database


@from_signature
def command(db: Db, as_json: AsJson) -> None:
    listing = []
    if db or database_path().exists():
        with open_database(db) as database:
            listing = sweep_listing(database)
    print_result(as_json, {"sweeps": listing}, listing_text(listing))
