"""What it costs to read an answer, against parsing its JSON alone. The answers are synthetic."""

import argparse
import json
import time

from evaluator.answers.answer import RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.reading import read_answer
from evaluator.assistants.base import Reply
from evaluator.crashes.loading import load_samples
from evaluator.setups.setup import Setup

ROUNDS = 5
REPEATS = 10


def answer_to(sample):
    rows = [row.strip() for row in sample.trace.split("\n") if row.strip()]
    return json.dumps(
        {
            "fault_hypothesis": "A value from outside is used without a check.",
            "category": "input_validation",
            "fault_location": sample.truth.locations[0],
            "evidence_from_stack": rows[:2],
            "counter_evidence": rows[-1:],
            "verification_code": "assert value is not None",
            "confidence": 0.7,
        }
    )


def microseconds_each(work, count):
    """The best of a few rounds of processor time, which other programs disturb least."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / count * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=100_000, help="answers in each round")
    size = parser.parse_args().answers
    setup = Setup(name="synthetic", model="synthetic")
    known = [(SampleIndex(each), RawAnswer(1, Reply(answer_to(each)))) for each in load_samples([])]
    cells = [known[number % len(known)] for number in range(max(1, size // REPEATS))]

    def parse():
        for _, raw in cells:
            for _ in range(REPEATS):
                json.loads(raw.reply.text)

    def read(fresh):
        for index, raw in cells:
            index = SampleIndex(index.sample) if fresh else index
            for _ in range(REPEATS):
                assert read_answer(raw, setup, index, {}).valid

    count = len(cells) * REPEATS
    floor = microseconds_each(parse, count)
    print(f"{count} synthetic answers to {len(known)} bundled samples")
    for title, cost in (
        ("json.loads alone", floor),
        ("read, quotes remembered", microseconds_each(lambda: read(False), count)),
        (f"read, new index every {REPEATS}", microseconds_each(lambda: read(True), count)),
    ):
        print(f"{title:28}{cost:8.1f} µs an answer {cost / floor:6.1f}x")


if __name__ == "__main__":
    main()
