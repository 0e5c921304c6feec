"""Says in plain words how one cell's answers agree or drift."""

from evaluator.metrics.agreement import Cutoffs
from evaluator.metrics.summary import CellSummary
from evaluator.reporting.words import short_number, tally


def describe_drift(cell: CellSummary, cutoffs: Cutoffs) -> str:
    """Such as "agrees on where (cart.js:totalFor, 0.9) but not on why (0.3)"."""
    if cell.valid < 2:
        invalid = f" ({tally(cell.invalid)})" if cell.invalid else ""
        return f"has too few valid answers to judge: {cell.valid} of {cell.answers}{invalid}"
    agreed, disputed = _aspects(cell, cutoffs)
    if agreed and disputed:
        text = f"agrees on {_joined(agreed, 'and')} but not on {_joined(disputed, 'or')}"
    elif disputed:
        text = f"does not agree on {_joined(disputed, 'or')}"
    else:
        text = f"agrees on {_joined(agreed, 'and')}" if agreed else ""
    if cell.region_consensus == 0:
        text = "; ".join(filter(None, (text, "names no place in any answer")))
    text = text or "gives nothing to compare"
    if cell.invalid:
        text += f"; {cell.answers - cell.valid} of {cell.answers} answers are invalid"
    return text


def drifts(cell: CellSummary, cutoffs: Cutoffs) -> bool:
    return cell.valid < 2 or cell.region_consensus == 0 or bool(_aspects(cell, cutoffs)[1])


def _aspects(cell: CellSummary, cutoffs: Cutoffs) -> tuple[list[str], list[str]]:
    agreed, disputed = [], []
    if cell.region_named is not None:
        share = _share_of_place(cell, cell.region_named)
        if cell.region_named >= cutoffs.consensus:
            agreed.append(f"where ({cell.region}, {share})")
        else:
            disputed.append(f"where ({share})")
    if cell.rival_stories:
        disputed.append(f"why ({cell.story_count} rival stories)")
    elif (certainty := cell.cause_certainty) is not None:
        if cell.category and certainty >= cutoffs.certainty:
            agreed.append(f"why ({cell.category}, {short_number(certainty)})")
        elif cell.story_count == 1:
            disputed.append(f"the category of its one story ({short_number(certainty)})")
        else:
            disputed.append(f"why ({short_number(certainty)})")
    if cell.jaccard is not None:
        side = agreed if cell.jaccard > cutoffs.jaccard else disputed
        side.append(f"the evidence ({short_number(cell.jaccard)})")
    return agreed, disputed


def _share_of_place(cell: CellSummary, named: float) -> str:
    """The two figures differ when answers that name the leading place name others too."""
    if cell.region_consensus in (None, named):
        return short_number(named)
    naming = f"{round(named * cell.answers)} of {cell.answers}"
    return f"named by {naming}, with {short_number(cell.region_consensus or 0)} of the votes"


def _joined(parts: list[str], word: str) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} {word} {parts[-1]}"
