"""Finds the sample that an entry answers, or makes one of its logged input."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from evaluator.common.errors import InputError
from evaluator.common.secrets import redact_values
from evaluator.crashes.logs import former_id
from evaluator.crashes.sample import Sample
from evaluator.exchange.logs.entry import crash_in
from evaluator.loading.sample_files import sample_from_values

_REPEAT_MARK = re.compile(r"[\W_]+(?:(?:r|rep|repeat|run|epoch|try|trial|n)[\W_]?)?\d+$", re.I)

log = logging.getLogger(__name__)


class SampleFinder:
    def __init__(
        self,
        samples: Sequence[Sample],
        digests: Mapping[str, str],
        prepare: Callable[[Sample], Sample],
    ) -> None:
        """`digests` has the digests of the sweep's samples by id. `prepare` masks a new sample."""
        self._given = {sample.id: sample for sample in samples}
        self._digests = {**digests, **{sample.id: sample.content_digest for sample in samples}}
        self._prepare = prepare
        self._found: dict[tuple[str | None, tuple[tuple[str, str], ...]], Sample] = {}
        self.made: set[str] = set()
        self.split: set[str] = set()
        """The ids that the log gave to more than one input."""

    def find(
        self, sample_id: str | None, asked: list[tuple[str, str]], request_id: str | None
    ) -> Sample:
        """Find the sample by id, or by its trace in the input, or else make a new one."""
        names = [sample_id] if sample_id else []
        # A request's id must be unique, so it is often a sample's id and a repeat.
        names += [request_id, _REPEAT_MARK.sub("", request_id)] if request_id else []
        named = next((self._given[name] for name in names if name in self._given), None)
        if not named and sample_id:
            named = self._by_former_id.get(sample_id)
        # A tool may have numbered the samples itself, in another order.
        if named and not (asked and named.id.isdigit()):
            return named
        key = (sample_id, tuple(asked))
        if key not in self._found:
            text = crash_in(asked)
            if not (text or named):
                raise self._unknown(sample_id, request_id)
            self._found[key] = self._quoted_in(asked, named) or named or self._new(sample_id, text)
        return self._found[key]

    @cached_property
    def _by_former_id(self) -> dict[str, Sample]:
        """Samples by their ids in 0.1.0 exports. An id that several share means the first."""
        in_order = sorted(
            self._given.values(), key=lambda sample: str(sample.metadata.get("line")).zfill(12)
        )
        return {former_id(sample): sample for sample in reversed(in_order)}

    @cached_property
    def _traces(self) -> list[tuple[str, Sample]]:
        return [(_spaced(sample.trace), sample) for sample in self._given.values()]

    def _quoted_in(self, asked: list[tuple[str, str]], named: Sample | None) -> Sample | None:
        """The one given sample whose trace is in the input."""
        text = "\n".join(content for _, content in asked)
        forms = {_spaced(text), _spaced(redact_values(text))}
        found = [pair for pair in self._traces if any(pair[0] in form for form in forms)]
        if any(sample is named for _, sample in found):
            return named
        whole = [
            sample
            for trace, sample in found
            if not any(trace in other and trace != other for other, _ in found)
        ]
        return whole[0] if len(whole) == 1 else None

    def _new(self, sample_id: str | None, text: str) -> Sample:
        sample = self._prepare(sample_from_values({"id": sample_id, "trace": text}, None, "input"))
        if self._digests.setdefault(sample.id, sample.content_digest) != sample.content_digest:
            self.split.add(sample.id)
            sample = sample.changed(id=f"{sample.id}-{sample.content_digest[:6]}")
        self.made.add(sample.id)
        return sample

    def _unknown(self, sample_id: str | None, request_id: str | None) -> InputError:
        known = ", ".join(sorted(self._given)[:3])
        if sample_id:
            return InputError(f"there is no sample {sample_id!r} in --samples (it has {known})")
        if request_id:
            return InputError(
                f"the custom_id {request_id!r} is not the id of a sample ({known}) and a repeat; "
                "name the batch's input file too, or give --samples"
            )
        return InputError("sample_id: give it, or the crash itself as input")

    def log_summary(self, *, samples_named: bool) -> None:
        if self.made and samples_named:
            log.warning(
                "Logged inputs that match none of --samples: %d, such as %s. They became samples "
                "of their own, without labels.",
                len(self.made),
                min(self.made),
            )
        elif self.made:
            log.info("Samples taken from the logged input: %d.", len(self.made))
        if self.split:
            log.warning(
                "Ids that stand for several inputs: %d, such as %s. Each input became a sample; "
                "if they are one crash, give it with --samples.",
                len(self.split),
                min(self.split),
            )


def _spaced(text: str) -> str:
    return " ".join(text.split())
