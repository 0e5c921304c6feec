"""Reads a step that is English or Chinese: what it does, to what, and with which outcome."""

from evaluator.metrics.falsifiability import levels, phrases
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.names import has_foreign_name, is_own, names_in_text
from evaluator.metrics.falsifiability.vocabulary import FILLER


def score_prose(text: str, identifiers: frozenset[str]) -> StepScore:
    """Whether the text observes the crash. Its outcome is read later, with that of any code."""
    names = _names(text, identifiers)
    if not names and phrases.ECHO.search(text):
        return levels.ECHO
    if names and _is_experiment(text):
        return levels.observes(names)
    if phrases.ASSERTS.search(text):
        return levels.asserts(names)
    if _is_fix(text):
        return levels.FIX
    if phrases.OBSERVES.search(text):
        return levels.VAGUE if phrases.FOR_FAULTS.search(text) else levels.observes(names)
    if phrases.BROWSES.search(text):
        return levels.observes(names) if phrases.ASKS.search(text) else levels.VAGUE
    return levels.GUESS if phrases.HEDGE.search(text) else levels.NO_ACTION


def states_outcome(text: str) -> bool:
    outcomes = (phrases.VERDICT, phrases.REFUTATION, phrases.PREDICTION)
    return any(outcome.search(text) for outcome in outcomes)


def _is_experiment(text: str) -> bool:
    """To say which result settles the matter is to say what to look at, even after a change."""
    if phrases.REFUTATION.search(text):
        return True
    actions = (phrases.OBSERVES, phrases.CHANGES, phrases.BROWSES)
    return bool(phrases.VERDICT.search(text)) and any(action.search(text) for action in actions)


def _is_fix(text: str) -> bool:
    """It opens with a change, and does not go on to look for that change's effect."""
    change = phrases.CHANGES.search(text)
    if not change:
        return False
    observation = phrases.OBSERVES.search(text)
    if not observation:
        return True
    if change.start() == observation.start():
        # `Add a log` observes, and `check x before using it` changes: the longer reading wins.
        return change.end() > observation.end()
    looks_after = phrases.ASKS.search(text) or phrases.PREDICTION.search(text)
    return change.start() < observation.start() and not looks_after


def _names(text: str, identifiers: frozenset[str]) -> list[str]:
    """A common word such as `data` counts only where the sentence uses it as a name."""
    outright = ("".join(groups) for groups in phrases.NAMED_OUTRIGHT.findall(text))
    names = names_in_text(text, identifiers)
    names += [name for name in outright if is_own(name, identifiers) and name.lower() not in FILLER]
    if names or has_foreign_name(text, identifiers):
        return names
    return phrases.PLACE.findall(text)
