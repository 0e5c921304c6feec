"""Small written samples and answers. They are synthetic: no model gave them."""

import json

CART_TRACE = """\
TypeError: Cannot read properties of undefined (reading 'price')
    at totalFor (/srv/app/cart.js:3:24)
    at checkout (/srv/app/cart.js:9:10)"""

CART_SOURCE = """\
function totalFor(item, catalogue) {
  const entry = catalogue[item.sku];
  return entry.price * item.count;
}

function checkout(order) {
  const catalogue = { tea: { price: 4 } };
  const item = order.items[0];
  return totalFor(item, catalogue);
}
"""

LOOKUP = "const entry = catalogue[item.sku];"
PRICE = "return entry.price * item.count;"
CALL = "return totalFor(item, catalogue);"


def cart_sample(sample_id="cart", **changes):
    truth = {"category": "input_validation", "locations": ["cart.js:2"]}
    sample = {"id": sample_id, "trace": CART_TRACE, "sources": {"cart.js": CART_SOURCE}}
    return sample | {"truth": truth} | changes


def skeleton(**changes):
    return {
        "fault_hypothesis": "The order names a sku that is not checked against the catalogue.",
        "category": "input_validation",
        "fault_location": "cart.js:3",
        "evidence_from_stack": [LOOKUP, PRICE],
        "counter_evidence": [],
        "verification_code": "assert(catalogue[item.sku] === undefined)",
        "confidence": 0.7,
    } | changes


def answer_rows(responses, sample_id="cart", model="m", **columns):
    return [
        {"sample_id": sample_id, "model": model, "response": response, **columns}
        for response in responses
    ]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def import_rows(driftgate, folder, rows, *options, samples=None, name="s"):
    """Import through the real command. Text is read only where a test asks for a categoriser."""
    answers = write_lines(folder / "answers.jsonl", rows)
    crashes = write_lines(folder / "samples.jsonl", samples or [cart_sample()])
    reading = () if "--categoriser" in options else ("--categoriser", "none")
    return driftgate("import", answers, "--samples", crashes, "--name", name, *reading, *options)


def answer_the_same(_sample):
    """An assistant for `python:` setups."""
    return skeleton()
