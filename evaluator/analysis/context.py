"""Everything, besides the replies, that the analysis of one cell depends on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from evaluator.answers.index import SampleIndex
from evaluator.answers.mapping import mapped_paths
from evaluator.assistants.base import Prompt
from evaluator.crashes.sample import Sample
from evaluator.setups.arms import SKELETON_FIELDS
from evaluator.setups.setup import Setup

ANALYSIS_VERSION = 3
"""Raise it with any change to a derived value. Stored summaries are then rebuilt on next use."""


@dataclass(frozen=True)
class CellContext:
    sample: Sample
    setup: Setup
    prompt: Prompt | None = None
    cited_files: Mapping[str, str] = field(default_factory=dict)
    """Files of the checkout that the user's own assistant read by itself."""

    @cached_property
    def index(self) -> SampleIndex:
        if not self.cited_files:
            return SampleIndex(self.sample)
        return SampleIndex(self.sample.changed(sources={**self.cited_files, **self.sample.sources}))

    @property
    def renaming(self) -> Mapping[str, str]:
        return self.prompt.renaming if self.prompt else {}

    @property
    def citable_lines(self) -> int:
        if self.prompt and self.prompt.citable_lines and not self.cited_files:
            return self.prompt.citable_lines
        return len(self.index.units)

    @property
    def gives_regions(self) -> bool:
        """Whether a valid answer could name a place at all."""
        if answer_map := self.setup.answer_map:
            mapped = mapped_paths(answer_map, SKELETON_FIELDS)
            from_text = "fault_hypothesis" in mapped and "verification_code" not in mapped
            return from_text or "fault_location" in mapped or "evidence_from_stack" in mapped
        return True
