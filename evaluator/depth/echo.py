"""Tells an answer's own words from those that it copies out of the prompt."""

from evaluator.crashes.sample import Sample
from evaluator.depth.terms import is_word, tokens

_COPIED_RUN = 5


def shown_text(sample: Sample) -> str:
    return "\n".join([*sample.sources.values(), sample.trace, sample.question or ""])


class PromptWords:
    def __init__(self, prompt_text: str) -> None:
        words = [token for token in tokens(prompt_text) if is_word(token)]
        self._vocabulary = set(words)
        self._text = f" {' '.join(words)} "

    def hold_all_of(self, sentences: list[list[str]]) -> bool:
        """Whether the text has no word of its own, in whatever order it gives the prompt's."""
        words = {token for sentence in sentences for token in sentence if is_word(token)}
        return all(word in self._vocabulary or word.isdigit() for word in words)

    def own_positions(self, sentence: list[str]) -> set[int]:
        """The words that stand in no run of five, or whole sentence, that the prompt has too."""
        positions = [position for position, token in enumerate(sentence) if is_word(token)]
        own = set(positions)
        for start in range(max(1, len(positions) - _COPIED_RUN + 1)):
            run = positions[start : start + _COPIED_RUN]
            if f" {' '.join(sentence[position] for position in run)} " in self._text:
                own.difference_update(run)
        return own
