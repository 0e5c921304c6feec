"""The live gate: ask, read and decide, until there is a verdict."""

from evaluator.common.threads import in_thread
from evaluator.gate.asker import Asker
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.decision import Verdict
from evaluator.gate.rule import decide


async def ask_until_decided(asker: Asker, collector: AnswerCollector, *, parallel: bool) -> Verdict:
    """Raises AskError when a request that the verdict needs has failed."""
    rule = collector.rule
    async with asker.requests_for(collector) as requests:
        while (verdict := decide(collector.summary, rule)) is None:
            count = collector.next_look
            requests.send(rule.repeats if parallel else count)
            await requests.wait_for(count)
            await in_thread(collector.read, count)
            if asker.setup.judge is None:
                await in_thread(collector.compare_stories)
            elif decide(collector.summary, rule):
                # A judge costs a request, so it groups the stories once, before the verdict.
                await in_thread(collector.compare_stories, await asker.group_stories(collector))
    return verdict
