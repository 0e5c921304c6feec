"""The four levels of falsifiability, and every reason for giving one."""

from dataclasses import dataclass, field

NOTHING, UNTIED, OBSERVES, REFUTES = 0.0, 1 / 3, 2 / 3, 1.0


@dataclass(frozen=True, slots=True, order=True)
class StepScore:
    score: float
    reason: str = field(compare=False)


NO_ACTION = StepScore(NOTHING, "nothing that can be run or observed")
GUESS = StepScore(NOTHING, "a guess, with nothing to run or observe")
ECHO = StepScore(NOTHING, "describes a verification step without giving one")
NOT_TIED = StepScore(UNTIED, "names no value or place of this crash")
CANNOT_FAIL = StepScore(UNTIED, "an assertion that cannot fail")
FIX = StepScore(UNTIED, "changes the program instead of checking it")
UNOBSERVED = StepScore(UNTIED, "runs code but observes nothing")
QUOTED = StepScore(UNTIED, "only quotes the sample")
VAGUE = StepScore(UNTIED, "does not say what to observe")


def observes(names: list[str]) -> StepScore:
    return StepScore(OBSERVES, f"observes {names[0]}") if names else NOT_TIED


def asserts(names: list[str]) -> StepScore:
    return StepScore(REFUTES, f"asserts on {names[0]}") if names else NOT_TIED


def with_outcome(observation: StepScore) -> StepScore:
    return StepScore(REFUTES, f"{observation.reason}, and says which result refutes the hypothesis")
