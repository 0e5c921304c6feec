"""A written sweep with rival stories and tried patches, read by the real text models."""

from tests.support.records import LOOKUP, PRICE, answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import import_sweep

RIVALS = [
    "The sku is missing from the catalogue, so the entry is undefined.",
    "Two threads update the order at once, and one overwrites the other.",
    "The disk is full, so the nightly price file was never written.",
]
PATCH = (
    "--- a/cart.js\n+++ b/cart.js\n@@ -3 +3 @@\n-  return entry.price\n+  return entry?.price <b>\n"
)
_CELLS = {
    "fixed": ([RIVALS[0]] * 3, [True] * 3),
    "rivals": (RIVALS, [True, False, False]),
    "unfixed": ([RIVALS[0]] * 3, [False] * 3),
}


def story_sweep(path, name):
    """`agent` is steadier on the category, and `other` on the story and the evidence."""
    rows = []
    for sample, (causes, passed) in _CELLS.items():
        replies = [
            skeleton(fault_hypothesis=cause, evidence_from_stack=[line])
            for cause, line in zip(causes, (LOOKUP, PRICE, PRICE), strict=True)
        ]
        tried = zip(answer_rows(replies, sample, "agent"), passed, strict=True)
        rows += [row | {"patch": PATCH, "fix_passed": passes} for row, passes in tried]
        replies = [skeleton(), skeleton(), skeleton(category="type_misuse")]
        rows += answer_rows(replies, sample, "other")
    samples = [cart_sample(sample, truth=None) for sample in _CELLS]
    return import_sweep(path, name, samples, rows, categoriser="embedding")
