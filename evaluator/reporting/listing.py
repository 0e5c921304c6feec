"""The list of stored sweeps."""

from typing import Any

from rich.table import Table
from rich.text import Text

from evaluator.reporting.plain_table import plain_table
from evaluator.store.activity import is_running, progress
from evaluator.store.database import Database
from evaluator.store.sweeps import list_sweeps, sweep_setups


def sweep_listing(database: Database) -> list[dict[str, Any]]:
    listing = []
    for sweep in list_sweeps(database):
        setups = sweep_setups(database, sweep)
        counts = [progress(database, stored) for stored in setups]
        listing.append(
            {
                "name": sweep.name,
                "series": sweep.series,
                "created_at": sweep.created_at,
                "setups": [stored.name for stored in setups],
                "answers": sum(answered for answered, _ in counts),
                "planned": sum(planned for _, planned in counts),
                "complete": all(answered >= planned for answered, planned in counts),
                "running": is_running(database, sweep),
            }
        )
    return listing


def listing_text(listing: list[dict[str, Any]]) -> str:
    if not listing:
        return "There is no sweep yet. Start one with `driftgate sweep`."
    table = Table()
    table.add_column("sweep", overflow="fold")
    table.add_column("started (UTC)", no_wrap=True)
    table.add_column("answers", justify="right", no_wrap=True)
    table.add_column("state", no_wrap=True)
    table.add_column("setups", overflow="fold")
    for sweep in listing:
        state = "complete" if sweep["complete"] else "incomplete"
        table.add_row(
            Text(sweep["name"]),
            sweep["created_at"][:16].replace("T", " "),
            f"{sweep['answers']:,}/{sweep['planned']:,}",
            "running" if sweep["running"] else state,
            Text("\n".join(sweep["setups"])),
        )
    return plain_table(table)
