"""Sweeps in words: a dry run's estimate, and the list of those stored."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from evaluator.reporting.words import counted, dollars, plain_table
from evaluator.results.cell import total
from evaluator.sampler.estimate import Estimate
from evaluator.store.activity import is_running, progress
from evaluator.store.batches import pending_batches
from evaluator.store.database import Database
from evaluator.store.sweeps import list_sweeps, sweep_setups


def _total(estimates: Sequence[Estimate]) -> Estimate:
    def tokens(counts: list[int | None]) -> int | None:
        return None if None in counts else sum(filter(None, counts))

    return Estimate(
        "In all",
        sum(estimate.requests for estimate in estimates),
        tokens([estimate.input_tokens for estimate in estimates]),
        tokens([estimate.output_tokens for estimate in estimates]),
        total([estimate.cost for estimate in estimates]),
        total([estimate.cached_cost for estimate in estimates]),
        total([estimate.batch_cost for estimate in estimates]),
    )


def estimate_json(sweep: str, estimates: Sequence[Estimate]) -> dict[str, Any]:
    totals = asdict(_total(estimates))
    del totals["setup"], totals["priced_runs"]
    return {"sweep": sweep, "dry_run": True, **totals, "setups": list(map(asdict, estimates))}


def estimate_text(estimates: Sequence[Estimate]) -> str:
    shown = [*estimates, _total(estimates)] if len(estimates) > 1 else estimates
    lines = [
        f"{estimate.setup}: {counted(estimate.requests, 'request')}, "
        f"{_tokens(estimate)}{_costs(estimate)}"
        for estimate in shown
    ]
    return "\n".join([*lines, "This was a dry run: nothing was asked or stored."])


def _tokens(estimate: Estimate) -> str:
    if estimate.input_tokens is None or estimate.output_tokens is None:
        return ""
    return f"about {estimate.input_tokens:,} input and {estimate.output_tokens:,} output tokens, "


def _costs(estimate: Estimate) -> str:
    if runs := estimate.priced_runs:
        return f"about {dollars(estimate.cost)}, by the mean of {counted(runs, 'earlier run')}"
    if runs == 0 and estimate.cost is None:
        return "cost unknown until a run is priced (try --limit 1 --repeats 1)"
    if not estimate.cost:
        return "cost unknown" if estimate.cost is None else f"about {dollars(0)}"
    batched = (
        "no batch rate"
        if estimate.batch_cost is None
        else f"{dollars(estimate.batch_cost)} in batches"
    )
    return (
        f"about {dollars(estimate.cost)} plain, {dollars(estimate.cached_cost)} with the prompt "
        f"cache, {batched}"
    )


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
                "pending": sum(job.size for s in setups for job in pending_batches(database, s)),
            }
        )
    return listing


def state_of(listed: dict[str, Any]) -> str:
    if listed["running"]:
        return "running"
    if listed["pending"]:
        return f"{listed['pending']:,} pending"
    return "complete" if listed["complete"] else "incomplete"


def listing_text(listing: list[dict[str, Any]]) -> str:
    if not listing:
        return "There is no sweep yet. Start one with `driftgate sweep`."
    rows = (
        [
            sweep["name"],
            sweep["created_at"][:16].replace("T", " "),
            f"{sweep['answers']:,}/{sweep['planned']:,}",
            state_of(sweep),
            "\n".join(sweep["setups"]),
        ]
        for sweep in listing
    )
    headings = ("sweep", "started (UTC)", "answers", "state", "setups")
    return plain_table(headings, rows, left=(0, 1, 3, 4))
