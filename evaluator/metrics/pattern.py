"""Names the way in which a cell's answers agree or drift."""

from evaluator.metrics.summary import Agreement, Cutoffs

PATTERNS = {
    "stable": "same cause, same evidence",
    "surface": "same cause, different evidence",
    "region_only": "same place, different cause",
    "scattered": "no agreement on cause or place",
    "insufficient": "under 2 valid answers",
}


def pattern(agreement: Agreement, cutoffs: Cutoffs) -> str | None:
    if agreement.valid < 2:
        return "insufficient"
    if agreement.cause_certainty is None or agreement.jaccard is None:
        return None
    if agreement.cause_certainty >= cutoffs.certainty:
        return "stable" if agreement.jaccard > cutoffs.jaccard else "surface"
    return "region_only" if agrees_on_place(agreement, cutoffs) else "scattered"


def agrees_on_place(agreement: Agreement, cutoffs: Cutoffs) -> bool:
    """Identical answers that name several places have a low consensus, and yet they agree."""
    return (agreement.region_named or agreement.region_consensus or 0) >= cutoffs.consensus
