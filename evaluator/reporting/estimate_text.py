"""A dry run's estimate, in words and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from evaluator.reporting.words import counted, dollars
from evaluator.sampler.estimate import Estimate


def _total(estimates: Sequence[Estimate]) -> Estimate:
    costs = [estimate.cost for estimate in estimates]
    return Estimate(
        "In all",
        sum(estimate.requests for estimate in estimates),
        sum(estimate.input_tokens for estimate in estimates),
        sum(estimate.output_tokens for estimate in estimates),
        None if None in costs else sum(cost or 0 for cost in costs),
    )


def estimate_json(sweep: str, estimates: Sequence[Estimate]) -> dict[str, Any]:
    totals = asdict(_total(estimates))
    del totals["setup"]
    return {"sweep": sweep, "dry_run": True, **totals, "setups": list(map(asdict, estimates))}


def estimate_text(estimates: Sequence[Estimate]) -> str:
    shown = [*estimates, _total(estimates)] if len(estimates) > 1 else estimates
    lines = [
        f"{estimate.setup}: {counted(estimate.requests, 'request')}, "
        f"about {estimate.input_tokens:,} input and {estimate.output_tokens:,} output tokens, "
        + ("cost unknown" if estimate.cost is None else f"about {dollars(estimate.cost)}")
        for estimate in shown
    ]
    return "\n".join([*lines, "This was a dry run: nothing was asked or stored."])
