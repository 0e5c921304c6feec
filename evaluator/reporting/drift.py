"""Says in plain words how one cell's answers agree or drift."""

from evaluator.analysis.cell import CellSummary
from evaluator.metrics.summary import Cutoffs
from evaluator.reporting.words import brief, tally


def describe_drift(cell: CellSummary, cutoffs: Cutoffs) -> str:
    """Such as "agrees on where (cart.js:totalFor, 0.9) but not on why (0.3)"."""
    if cell.valid < 2:
        invalid = f" ({tally(cell.invalid)})" if cell.invalid else ""
        return f"has too few valid answers to judge: {cell.valid} of {cell.answers}{invalid}"
    agreed, disputed = _aspects(cell, cutoffs)
    if cell.region_consensus == 0 and not agreed and len(disputed) == 1:
        text = "names no place in any answer"
    elif agreed and disputed:
        text = f"agrees on {_joined(agreed, 'and')} but not on {_joined(disputed, 'or')}"
    elif disputed:
        text = f"does not agree on {_joined(disputed, 'or')}"
    else:
        text = f"agrees on {_joined(agreed, 'and')}" if agreed else "gives nothing to compare"
    if cell.invalid:
        text += f"; {cell.answers - cell.valid} of {cell.answers} answers are invalid"
    return text


def drifts(cell: CellSummary, cutoffs: Cutoffs) -> bool:
    return cell.valid < 2 or bool(_aspects(cell, cutoffs)[1])


def _aspects(cell: CellSummary, cutoffs: Cutoffs) -> tuple[list[str], list[str]]:
    agreed, disputed = [], []
    for word, name, share, cutoff in (
        ("where", cell.region, cell.region_consensus, cutoffs.consensus),
        ("why", cell.category, cell.cause_certainty, cutoffs.certainty),
    ):
        if share is not None and name and share >= cutoff:
            agreed.append(f"{word} ({name}, {brief(share)})")
        elif share is not None:
            disputed.append(f"{word} ({brief(share)})")
    if cell.jaccard is not None:
        side = agreed if cell.jaccard > cutoffs.jaccard else disputed
        side.append(f"the evidence ({brief(cell.jaccard)})")
    return agreed, disputed


def _joined(parts: list[str], word: str) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} {word} {parts[-1]}"
