"""Reads a step that is English or Chinese: what it does, to what, and with which outcome."""

from evaluator.metrics.falsifiability import levels, phrases
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.names import has_foreign_name, is_own, names_in_text


def score_prose(text: str, identifiers: frozenset[str]) -> StepScore:
    if phrases.ECHOES.search(text):
        return levels.ECHO
    if phrases.ADDS_A_CHECK.search(text) and not phrases.OUTCOME.search(text):
        return levels.FIX
    if phrases.FOR_FAULTS.search(text):
        return levels.VAGUE
    if phrases.ASSERTS.search(text):
        return levels.asserts(_names(text, identifiers))
    if phrases.OBSERVES.search(text) or phrases.EXPERIMENTS.search(text):
        return levels.observes(_names(text, identifiers))
    if phrases.CHANGES.search(text):
        return levels.FIX
    if phrases.BROWSES.search(text):
        return (
            levels.observes(_names(text, identifiers))
            if phrases.ASKS.search(text)
            else levels.VAGUE
        )
    return levels.GUESS if phrases.HEDGE.search(text) else levels.NO_ACTION


def _names(text: str, identifiers: frozenset[str]) -> list[str]:
    outright = ["".join(groups) for groups in phrases.NAMED_OUTRIGHT.findall(text)]
    names = names_in_text(text, identifiers) + [n for n in outright if is_own(n, identifiers)]
    if names or has_foreign_name(text, identifiers):
        return names
    return phrases.PLACE.findall(text)
