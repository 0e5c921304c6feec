import copy
import pickle
from itertools import permutations

import pytest

from evaluator.answers.answer import Answer
from evaluator.code.places import place_of
from evaluator.metrics.region import group_nearby, region_votes
from evaluator.metrics.summary import CellSummary
from tests.support.answer_reading import index_of

PYTHON = """\
Traceback (most recent call last):
  File "/srv/shop/models.py", line 30, in pay
    return cart.total()
  File "/srv/shop/cart.py", line 14, in total
    return self.items[0]
IndexError: list index out of range
"""
JAVA = """\
java.lang.NullPointerException
\tat com.shop.Cart.total(Cart.java:30)
\tat com.shop.CartTest.adds(CartTest.java:30)
"""
TRACES = {"none": "It failed", "python": PYTHON, "java": JAVA}


def agreement_of(locations, trace="It failed", sources=None):
    index = index_of(trace, sources)
    return CellSummary(
        [Answer(n, regions=index.regions(each)) for n, each in enumerate(locations, start=1)]
    )


@pytest.mark.parametrize(
    "location",
    [
        "**fees.py:5**",
        "*fees.py:5*",
        "__fees.py:5__",
        "**fees.py**:5",
        "1. `fees.py`:5",
        "- `fees.py`, Line 5",
        "[fees.py:5](https://git.example/shop/fees.py#L5)",
        "[fees.py](https://git.example/shop/fees.py#L5)",
        "fees.py L5",
        "fees.py 5",
        "fees.py (5)",
        "fees.py:~5",
        "fees.py 第5行",
        "fees.py:5,6",
        "fees.py:L5-L6",
        "fees.py#L5-L6",
        "fees.py (lines 5-6)",
        "lines 5 to 6 of fees.py",
        "fees.py, lines 5 and 6",
        "Location: fees.py:5<br>",
    ],
)
def test_every_spelling_of_a_line(location):
    source = "\n\n\ndef fee(n):\n    rate = 1\n    return n / rate\n"
    assert index_of("x", {"fees.py": source}).regions(location) == ("fees.py:fee",)
    assert index_of("x").region(location) == "fees.py:5"


METHOD = [
    "Cart.total(self)",
    "shop.cart.Cart.total",
    "shop/cart.py:total",
    "Cart#total(int)",
    "total",
    "- **`Cart.total`**",
    "shop.cart:Cart.total",
    "cart.py > Cart > total",
    "the total method of Cart",
    "method total in class Cart",
    "Cart's total method",
    "total() in Cart",
    "The bug is in the total method of the Cart class.",
    'shop.cart.Cart.total(self, rates: Dict[str, int] = dict(), log="a.txt") -> int',
]


@pytest.mark.parametrize("trace", ["none", "python"])
def test_every_spelling_of_a_method_votes_together_and_is_right(trace):
    assert agreement_of(METHOD, TRACES[trace]).region_consensus == 1
    index = index_of(TRACES[trace])
    wrong = [(a, b) for a in METHOD for b in METHOD if not index.lies_within(index.region(a), b)]
    assert wrong == []


@pytest.mark.parametrize(
    ("trace", "one", "other", "same"),
    [
        ("none", "Cart.total", "Order.total", False),
        ("none", "Cart.total", "Cart.subtotal", False),
        ("none", "a.cart.Cart.total", "b.cart.Cart.total", False),
        ("none", "a/cart.py:total", "b/cart.py:total", False),
        ("none", "shop/models.py:total", "shop.models.Cart.total", True),
        ("none", "shop/__init__.py:load", "shop.load", True),
        ("none", "shop.__init__.Cart.total", "shop.Cart.total", True),
        ("none", "src/main/java/com/shop/Cart.java:total", "com.shop.Cart.total(int)", True),
        ("none", "cart/total.go:Sum", "cart.Sum", True),
        ("none", "Response.json", "http.Response.json(self)", True),
        ("none", "Dockerfile:3", "Dockerfile:30", False),
        ("none", "main.zig:3", "src/main.zig:4", True),
        ("python", "other.cart.Cart.total", "cart.py:14", False),
        ("python", "Cart.total", "shop.cart.Line.total", False),
        ("python", "Order.pay(Cart)", "Order.pay(Cart, int)", True),
        ("java", "Cart.add(int)", "Cart.add(long)", False),
        ("java", "Cart.add(int)", "Cart.add(int[])", False),
        ("java", "Cart.add()", "Cart.add(int)", False),
        ("java", "Cart.total(int)", "Cart.total(long)", False),
        ("java", "Cart.add", "Cart.add(int)", True),
        ("java", "add()", "Cart.add(int)", True),
        ("java", "Cart.add(...)", "Cart.add(int)", True),
        ("java", "Cart.add(item, count)", "Cart.add(Item, int)", True),
        ("java", "Cart.add(final Map<K, List<V>> m)", "com.shop.Cart.add(java.util.Map)", True),
        ("java", "Cart.add(int... counts)", "Cart.add(int[]): void", True),
        ("java", "Cart.<init>(int)", "com.shop.Cart(int)", True),
        ("java", "Cart.Cart(int)", "the constructor of Cart", True),
        ("java", "Cart$Line.total", "com.shop.Cart.Line.total()", True),
        ("java", "Cart.java:30", "com.shop.Cart.Line.total()", False),
    ],
)
def test_two_spellings(trace, one, other, same):
    index = index_of(TRACES[trace])
    assert index.same_place(one, other) is index.same_place(other, one) is same
    assert agreement_of([one, other], TRACES[trace]).region_consensus == (1 if same else 0.5)


@pytest.mark.parametrize(
    ("locations", "votes"),
    [
        (["run", "A.run", "jobs.A.run"], {"jobs.A.run": 3}),
        (["run", "A.run", "B.run", "run()"], {"A.run": 1, "B.run": 1, "run": 2}),
        (["A.f", "A.f(int)", "p.A.f(int)"], {"p.A.f(int)": 3}),
        (["p.A.f", "A.f(int)", "A.f(long)"], {"p.A.f": 1, "A.f(int)": 1, "A.f(long)": 1}),
        (["m.py:f", "A.f", "m.A.f"], {"m.A.f": 3}),
        (["m.py:f", "m.A.f", "m.B.f"], {"m.py:f": 1, "m.A.f": 1, "m.B.f": 1}),
        (["m.py:3", "a/m.py:4"], {"a/m.py:3-4": 2}),
        (["m.py:3", "a/m.py:3", "b/m.py:3"], {"m.py:3": 1, "a/m.py:3": 1, "b/m.py:3": 1}),
    ],
)
def test_votes_do_not_depend_on_order_and_a_name_that_fits_two_is_neither(locations, votes):
    index = index_of("It failed")
    for order in permutations(locations):
        assert region_votes(group_nearby([index.regions(each) for each in order])) == votes


def test_a_name_that_fits_two_places_is_not_right_for_either():
    top = agreement_of(["run", "run", "A.run", "B.run"]).region
    assert (top, index_of("x").compare(top, "A.run")) == ("run", False)
    sources = {"a.py": "def load(): pass", "b.py": "def load(): pass"}
    assert agreement_of(["load", "a.py:1"], "x", sources).region_consensus == 0.5
    assert index_of("x", sources).compare("load", "a.py:load") is False
    assert index_of("x", sources).compare("a.py:load", "load") is None


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("A.cs", "class A {\n void F(int n) {}\n void F(string s) {}\n}"),
        ("A.kt", "class A {\n fun F(n: int) {}\n fun F(s: String) {}\n}"),
        ("A.cpp", "\nvoid A::F(int n) {}\nvoid A::F(const std::string& s) {}\n"),
    ],
)
def test_a_source_tells_which_overload_is_meant(file, source):
    index = index_of("x", {file: source})
    assert index.region("A.F(int)") == index.region(f"{file}:2") == f"{file}:F@2"
    assert index.compare("A.F", f"{file}:2") is False
    assert index.compare("A.F", "A") is True


@pytest.mark.parametrize(
    "text",
    [
        "No code fixes needed",
        "The database",
        "Not sure",
        "**N/A**",
        "See above, e.g. it",
        "不在这里",
    ],
)
def test_a_sentence_that_names_no_code_is_no_place(text):
    assert index_of().regions(text) == ()


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("a.js:3 or b.js:14", ("a.js:3", "b.js:14")),
        ("either `a.js:3` or maybe `b.js:14`", ("a.js:3", "b.js:14")),
        ("a.js:3 (or b.js:14)", ("a.js:3", "b.js:14")),
        ("a.js, line 3, b.js, line 14", ("a.js:3", "b.js:14")),
        ("a.js:3 b.js:14", ("a.js:3", "b.js:14")),
        ("- a.js:3\n- b.js:14", ("a.js:3", "b.js:14")),
        ("a.js:3, 40", ("a.js:3", "a.js:40")),
        ("A.f(int, long), B.g()", ("A.f(int, long)", "B.g()")),
        ("a.js:3, which is called from b.js:14", ("a.js:3",)),
        ("a.js:3, prices is undefined and nothing checks it", ("a.js:3",)),
        ("The fault is in `A.f`, I think", ("A.f",)),
    ],
)
def test_a_list_is_several_places_and_a_remark_is_not(text, regions):
    assert index_of("It failed").regions(text) == regions


@pytest.mark.parametrize(
    ("trace", "answer", "truth", "right"),
    [
        ("java", "com.shop.Cart.total(int)", "Cart.java:total", True),
        ("java", "com.shop.Cart.total(int)", "Cart.java:30", True),
        ("java", "com.shop.Cart.add(int)", "Cart.java", True),
        ("java", "Cart.java:add", "com.shop.Cart", True),
        ("java", "com.shop.Cart.add(int)", "Cart.java:30", False),
        ("java", "com.shop.Cart.add(int)", "Cart.java:90", None),
        ("java", "Cart.java:90", "com.shop.Cart.add(int)", None),
        ("java", "com.shop.Order.add(int)", "Cart.java:90", False),
        ("java", "com.shop.Cart", "com.shop.Cart.total(int)", False),
        ("java", "Cart.java", "com.shop.Cart.total(int)", False),
        ("python", "shop.cart.Cart.add", "shop/cart.py", True),
        ("python", "shop.cart.Cart.add", "shop.cart", True),
        ("python", "shop.cart.Cart.add.check", "Cart.add", True),
        ("python", "shop.order.Cart.add", "shop/cart.py", False),
        ("python", "merge.Joiner.run", "Table.merge", False),
        ("python", "Order.add", "shop/cart.py", None),
        ("python", "Order.pay", "models.py:30", None),
        ("python", "models.py:30", "shop.models.Order", None),
        ("python", "shop.models.Order.pay", "models.py:30", True),
        ("none", "b.js:14", "a.js:3 or b.js:14", True),
        ("none", "c.js:14", "a.js:3 or b.js:14", False),
        ("none", "a.js:40", "a.js:3", False),
        ("none", "a.js:3", "somewhere in the checkout", None),
    ],
)
def test_right_wrong_or_unknown(trace, answer, truth, right):
    assert index_of(TRACES[trace]).compare(answer, truth) is right


def test_a_region_keeps_its_place_when_it_is_copied_or_sent_to_a_worker():
    region = index_of(JAVA).region("Cart.java:30")
    for copied in (copy.deepcopy(region), pickle.loads(pickle.dumps(region))):
        assert (copied, place_of(copied)) == (region, place_of(region))
