"""A small crash, a perfect answer to it, and a way to read variations of that answer."""

import json

from evaluator.answers.answer import RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.reading import read_answer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup

CART = """\
const RATE = 0.25;

class Cart {
  constructor(event) {
    this.items = event.body.items;
  }

  count() {
    return this.items.length;
  }

  totalFor(prices) {
    let total = 0;
    total += prices[this.items[0].sku];
    if (total <= 10) log("Its nice, elegant looking", 'Anazon');
    return total;
  }
}

exports.handler = (event) => {
  const total = new Cart(event).totalFor({});
  return total;
};
"""
MESSAGE = "TypeError: Cannot read properties of undefined (reading 'sku')"
TOP_FRAME = "at Cart.totalFor (/var/task/cart.js:14:9)"
HANDLER_FRAME = "at exports.handler (/var/task/cart.js:21:33)"
LIBRARY_FRAME = "at Layer.handle (/var/task/node_modules/express/lib/layer.js:95:5)"
TRACE = f"{MESSAGE}\n    {TOP_FRAME}\n    {HANDLER_FRAME}\n    {LIBRARY_FRAME}\n"
LINE_14 = "total += prices[this.items[0].sku];"
SAMPLE = Sample(id="cart", trace=TRACE, sources={"cart.js": CART})

PERFECT = {
    "fault_hypothesis": "The cart has no items, so the first one is undefined.",
    "category": "input_validation",
    "fault_location": "cart.js:14",
    "evidence_from_stack": [MESSAGE, LINE_14],
    "counter_evidence": [HANDLER_FRAME],
    "verification_code": "assert(this.items.length === 0)",
    "confidence": 0.7,
}


def index_of(trace=TRACE, sources=None, **fields):
    return SampleIndex(Sample(id="crash", trace=trace, sources=sources or {}, **fields))


def without(*names):
    return {name: value for name, value in PERFECT.items() if name not in names}


def read(reply, *, finish_reason="stop", part=0, followups=None, renaming=None, **setup):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    raw = RawAnswer(3, Reply(text, finish_reason), part=part, followups=followups or {})
    return read_answer(
        raw, Setup(name="s", model="m", **setup), SampleIndex(SAMPLE), renaming or {}
    )
