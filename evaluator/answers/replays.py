"""Tells which replies a response cache played back. They are copies, and so are not votes."""

from collections import defaultdict
from collections.abc import Iterable

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply


def replays(raws: Iterable[RawAnswer]) -> dict[int, str]:
    """The sign that gave each away, by repeat. Of a reply and its copy, the earlier one stands."""
    alike: dict[tuple[str, int], list[Reply]] = defaultdict(list)
    found = {}
    for raw in raws:
        earlier = alike[raw.reply.text, raw.part]
        if sign := _sign(raw.reply, earlier):
            found[raw.repeat] = sign
        else:
            earlier.append(raw.reply)
    return found


def _sign(reply: Reply, same_text: list[Reply]) -> str | None:
    if _cache(reply) == "hit":
        return "the gateway marked it as a hit in its response cache"
    if reply.response_id and any(one.response_id == reply.response_id for one in same_text):
        return "it has the text and the response id of another reply"
    if same_text and any(_cache(one) == "no_tokens" for one in (reply, *same_text)):
        return "it has the text of another reply, and one of the two took no tokens"
    return None


def _cache(reply: Reply) -> str | None:
    return reply.provenance.cache if reply.provenance else None
