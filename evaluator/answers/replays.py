"""Finds the replies that a response cache played back. They are copies, and do not vote."""

from collections import defaultdict
from collections.abc import Iterable

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply


def replays(raws: Iterable[RawAnswer]) -> dict[int, str]:
    """Why each copy counts as a replay, by repeat. The earliest of equal replies is kept."""
    by_text: dict[tuple[str, int], list[Reply]] = defaultdict(list)
    found = {}
    for raw in raws:
        earlier = by_text[raw.reply.text, raw.part]
        if reason := _replay_reason(raw.reply, earlier):
            found[raw.repeat] = reason
        else:
            earlier.append(raw.reply)
    return found


def _replay_reason(reply: Reply, same_text: list[Reply]) -> str | None:
    if _cache(reply) == "hit":
        return "the gateway marked it as a hit in its response cache"
    if reply.response_id and any(other.response_id == reply.response_id for other in same_text):
        return "it has the text and the response id of another reply"
    if same_text and any(_cache(other) == "no_tokens" for other in (reply, *same_text)):
        return "it has the text of another reply, and one of the two took no tokens"
    return None


def _cache(reply: Reply) -> str | None:
    return reply.provenance.cache if reply.provenance else None
