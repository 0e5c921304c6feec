"""The live gate: ask, read and decide, until there is a verdict."""

from functools import partial

from evaluator.common.threads import in_thread
from evaluator.gate.asker import Asker
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.rule import Ruling, decide


async def ask_until_decided(asker: Asker, collector: AnswerCollector, *, parallel: bool) -> Ruling:
    """Raises AskError when a request that the verdict needs has failed."""
    rule, judge = collector.rule, asker.setup.judge
    async with asker.requests_for(collector) as requests:
        while (ruling := decide(collector.first_answers, rule)) is None:
            count = collector.next_look
            requests.send(rule.repeats if parallel else count)
            await requests.wait_for(count)
            await in_thread(partial(collector.read, count, compare_stories=not judge))
            # A judge costs a request, so it groups the stories only when a verdict is near.
            if judge and decide(collector.first_answers, rule) is not None:
                await in_thread(collector.use_grouping, await asker.group_stories(collector))
    return ruling
