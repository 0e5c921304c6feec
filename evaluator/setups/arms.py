"""The prompt arms. Each differs from `skeleton` in one thing."""

from dataclasses import dataclass

SKELETON_FIELDS = (
    "fault_hypothesis",
    "category",
    "fault_location",
    "evidence_from_stack",
    "counter_evidence",
    "verification_code",
    "confidence",
)

OPTIONAL_FIELDS = ("category", "fault_location")


@dataclass(frozen=True, slots=True)
class Arm:
    description: str
    fields: tuple[str, ...] = SKELETON_FIELDS
    """The fields that it asks for, and that the validator judges by. Empty is free text."""
    requires_counter_evidence: bool = False
    pleads_for_consistency: bool = False
    renames_identifiers: bool = False
    asks_for_fix: bool = False
    answers_per_request: int = 1
    """Above 1, the reply is `{"hypotheses": [...]}` and the answers are not independent."""


ARMS: dict[str, Arm] = {
    "skeleton": Arm("the seven-field JSON skeleton"),
    "no-counter": Arm(
        "no counter-evidence field",
        fields=tuple(field for field in SKELETON_FIELDS if field != "counter_evidence"),
    ),
    "counter-required": Arm(
        "at least one line of counter-evidence", requires_counter_evidence=True
    ),
    "free-text": Arm("no skeleton", fields=()),
    "be-consistent": Arm("adds a plea for consistency", pleads_for_consistency=True),
    "renamed": Arm("the sample's identifiers are renamed", renames_identifiers=True),
    "two-in-one": Arm("two hypotheses in one request", answers_per_request=2),
    "fix": Arm("also asks a coding agent to fix the bug in its checkout", asks_for_fix=True),
}
