import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.index import SampleIndex
from evaluator.answers.regions import line_region
from evaluator.crashes.sample import Sample
from tests.support.answer_reading import LINE_14, SAMPLE, TOP_FRAME, index_of

SPELLINGS = [
    "cart.js:14",
    " `cart.js:14` ",
    "cart.js:14.",
    "/var/task/cart.js:14:9",
    "file:///var/task/cart.js:14:9",
    "C:\\app\\cart.js:14",
    "cart.js#L14",
    "cart.js(14,9)",
    "cart.js: 14",
    "cart.js:14-16",
    "cart.js:totalFor",
    "cart.js::totalFor",
    "cart.js:Cart.totalFor()",
    "totalFor",
    "totalFor()",
    "totalFor(prices)",
    "`totalFor`",
    "Cart.totalFor",
    "cart.totalFor",
    "Cart#totalFor",
    "Cart.prototype.totalFor",
    "the totalFor function",
    "totalFor in cart.js",
    "totalFor (cart.js)",
    "totalFor:14",
    "line 14 of cart.js",
    "cart.js, line 14",
    "line 14",
    'File "/var/task/cart.js", line 14, in totalFor',
    "totalFor@https://shop.example/cart.js?v=2:14:9",
    TOP_FRAME,
    f"cart.js:14: {LINE_14}",
]


@pytest.mark.parametrize("location", SPELLINGS)
@pytest.mark.parametrize("sources", [SAMPLE.sources, {}], ids=["source", "frames"])
def test_every_spelling_gives_one_region(location, sources):
    assert index_of(sources=sources).region(location) == "cart.js:totalFor"


@pytest.mark.parametrize(
    ("location", "region"),
    [
        ("cart.js:12", "cart.js:totalFor"),
        ("cart.js:17", "cart.js:totalFor"),
        ("cart.js:11-14", "cart.js:totalFor"),
        (LINE_14, "cart.js:totalFor"),
        (f"14| {LINE_14}", "cart.js:totalFor"),
        ("event.body.items", "event.body.items"),
        ("this.items = event.body.items;", "cart.js:constructor"),
        ("new Cart", "cart.js:constructor"),
        ("cart.js:9", "cart.js:count"),
        ("cart.js:21", "cart.js:handler"),
        ("exports.handler", "cart.js:handler"),
        ("cart.js:1", "cart.js:1"),
        ("cart.js:18", "cart.js:18"),
        ("cart.js:from", "cart.js:from"),
        ("in cart.js", "cart.js"),
        ("cart.js:400", "cart.js:400"),
        ("/var/task/cart.js", "cart.js"),
        ("cart.js:missing()", "cart.js:missing"),
        ("layer.js:95", "layer.js:handle"),
        ("Layer.handle", "layer.js:handle"),
        ("./lib/order.js:14", "lib/order.js:14"),
        ("order.js:totalFor", "order.js:totalFor"),
        ("Order.totalFor", "Order.totalFor"),
        ("Cart", "Cart"),
        ("unknown()", "unknown"),
        ("the database", "the database"),
        ("return total;", "return total;"),
    ],
)
def test_other_places_are_other_regions(location, region):
    index = SampleIndex(SAMPLE)
    assert index.region(location) == region
    assert index.region(region) == region


# Each line that ends in a comment names its own region there.
PROGRAMS = {
    "a.py": """\
LIMIT = 3  # 1
class A:
    @cached  # A.run
    def run(self):
        key = lambda x: x  # A.run
        def inner():
            return 1  # inner
        return [i for i in key]  # A.run
class B:
    async def run(self): pass  # B.run
    def __init__(self): pass  # __init__
def run():
    pass  # run
double = lambda x: 2 * x  # double
""",
    "a.js": """\
function total(items) {
  return items.map((item) => {
    return item.sku; // total
  });
}
const load = async () => {
  await 1; // load
};
app.get("/a", (req) => {
  req.a; // <anonymous>@9
});
app.get("/b", (req) => req.b); // <anonymous>@12
const disk = { save() {} }; // disk.save
const cloud = { save: function () {} }; // cloud.save
Cart.prototype.add = function () {}; // add
class K { tick = () => {}; } // tick
module.exports = function () { // exports
};
function* ids() {} // ids
""",
    "a.ts": """\
export class Cart<T> {
  constructor(private items: T[]) {} // constructor
  total(): number { return 1; } // total
  onTick = (): void => {}; // onTick
}
export const load = async <T>(id: T): Promise<T> => id; // load
""",
    "a.tsx": "const View = () => <b>{1}</b>; // View\n",
    "A.java": """\
class A {
  A() {} // constructor
  void add(int n) {} // add@3
  void add(String s) {} // add@4
  <T> void run() { // A.run
    items.forEach(item -> {
      use(item); // A.run
    });
  }
  static class B { void run() {} } // B.run
}
""",
    "a.kt": """\
class Cart {
  constructor(n: Int) {} // constructor
  fun total(): Int {
    return items.sumOf { it.price } // total
  }
}
fun String.shout() = uppercase() // shout
""",
    "a.go": """\
package main
func (c *Cart) Total() int {
	go func() {
		c.n++ // Cart.Total
	}()
}
func (o Order[T]) Total() int { return 1 } // Order.Total
func main() {} // main
""",
    "a.rs": """\
impl<T> Cart<T> {
    fn total(&self) -> u32 { 1 } // Cart.total
}
impl Priced for Order {
    fn total(&self) -> u32 { 2 } // Order.total
}
fn main() {} // main
""",
    "a.cs": """\
namespace Shop {
  class Cart {
    public Cart() {} // constructor
    public int Count { get { return 1; } } // Count
    async Task<int> Total<T>() { // Total
      int Half(int n) {
        return n / 2; // Half
      }
    }
  }
}
""",
    "a.rb": """\
class Cart
  def empty?
    items.each do |item|
      item.sku # empty?
    end
  end
  def self.build; end # build
end
""",
    "a.php": """\
<?php
class Cart {
  public function total() { return 1; } // total
}
function load() {
  return array_map(fn($x) => $x, []); // load
}
""",
    "a.c": """\
static char *name_of(int id) { return 0; } // name_of
int main(void) {
  return 0; // main
}
""",
    "a.cpp": """\
namespace shop {
int Cart::total() const { return 1; } // Cart.total
class Order { int total() { return 2; } }; // Order.total
Cart::Cart() {} // constructor
Cart::~Cart() {} // ~Cart
template <class T> T& first(T* all) { return *all; } // first
bool Cart::operator==(const Cart& o) { return true; } // operator==
}
""",
    "a.sh": "deploy() {\n  cp a b # deploy\n}\n",
}


@pytest.mark.parametrize("file", PROGRAMS)
def test_each_grammar_tells_functions_apart(file):
    index = index_of("failed", {file: PROGRAMS[file]})
    comment = " # " if file.endswith((".py", ".rb", ".sh")) else " // "
    expected = {
        number: f"{file}:{row.rpartition(comment)[2]}"
        for number, row in enumerate(PROGRAMS[file].split("\n"), start=1)
        if comment in row
    }
    assert {number: index.region(f"{file}:{number}") for number in expected} == expected
    assert [index.region(region) for region in expected.values()] == list(expected.values())


@pytest.mark.parametrize(
    ("file", "symbol", "region"),
    [
        ("a.py", "B.run", "a.py:B.run"),
        ("a.py", "a.B.run", "a.py:B.run"),
        ("a.py", "a.py::A::run", "a.py:A.run"),
        ("a.js", "save", "save"),
        ("A.java", "A.<init>", "A.java:constructor"),
        ("A.java", "com.shop.A$B.run", "A.java:B.run"),
        ("A.java", "com.shop.A.lambda$run$0", "A.java:A.run"),
        ("A.java", "com.shop.A.run()", "A.java:A.run"),
        ("A.java", "com.shop.A.add(int)", "A.java:add@3"),
        ("A.java", "A#add(java.lang.String text)", "A.java:add@4"),
        ("A.java", "com.shop.A.add(long)", "com.shop.A.add(long)"),
        ("A.java", "A.add", "A.add"),
        ("a.go", "main.(*Cart).Total.func1", "a.go:Cart.Total"),
        ("a.go", "main.main", "a.go:main"),
        ("a.rs", "shop::Cart::total", "a.rs:Cart.total"),
        ("a.cs", "Shop.Cart..ctor()", "a.cs:constructor"),
        ("a.rb", "Cart#empty?", "a.rb:empty?"),
        ("a.php", "Cart->total()", "a.php:total"),
        ("a.cpp", "shop::Order::total", "a.cpp:Order.total"),
    ],
)
def test_a_symbol_is_resolved_only_when_it_means_one_function(file, symbol, region):
    assert index_of("failed", {file: PROGRAMS[file]}).region(symbol) == region


def _crash_in(path, sources=()):
    trace = f'Traceback (most recent call last):\n  File "{path}", line 1, in run\nValueError: x'
    return SampleIndex(Sample(id="s", trace=trace, sources=dict.fromkeys(sources, "x = 1\n")))


@pytest.mark.parametrize(
    ("frame", "sources", "blamed", "truth"),
    [
        ("/venv/site-packages/orm/db/query.py", [], "orm/db/query.py", "orm/db/sql/query.py"),
        ("/home/ci/orm/db/fields.py", [], "orm/db/fields.py", "orm/gis/db/fields.py"),
        ("/home/ci/cart/views.py", [], "cart/views.py", "billing/views.py"),
        ("/home/ci/cart/views.py", [], "/tmp/copy/billing/views.py", "cart/views.py"),
        ("main.py", ["api/src/cart.py"], "web/src/cart.py", "api/src/cart.py"),
        ("main.py", ["src/cart.py"], "tests/cart.py", "src/cart.py"),
        ("/home/ci/orm/query.py", ["orm/sql/query.py"], "orm/query.py", "orm/sql/query.py"),
    ],
)
def test_a_file_of_the_same_name_in_another_folder_is_another_place(frame, sources, blamed, truth):
    index = _crash_in(frame, sources)
    assert index.compare(index.region(blamed), truth) is False
    assert index.compare(index.region(truth), blamed) is False
    assert not index.same_place(blamed, truth)


@pytest.mark.parametrize(
    ("frame", "truth"),
    [
        ("/home/u/.local/lib/python3.9/site-packages/plot/stack.py", "lib/plot/stack.py"),
        ("/var/task/cart.py", "services/billing/cart.py"),
        ("/home/ci/shop/cart.py", "services/shop/cart.py"),
        ("/home/ci/web/dist/cart.py", "web/src/cart.py"),
        ("C:\\Work\\Shop\\cart.py", "shop/cart.py"),
    ],
)
def test_a_deployed_file_is_its_source(frame, truth):
    index = _crash_in(frame)
    assert index.compare(index.region(frame), truth) is True


def test_one_name_in_two_files_is_two_regions():
    index = index_of("x", {"a/util.py": "def load(): pass", "b/util.py": "def load(): pass"})
    regions = [index.region(each) for each in ("a/util.py:1", "b.util.load", "load", "util.py:1")]
    assert regions == ["a/util.py:load", "b/util.py:load", "load", "util.py:1"]


JAVA_TRACE = """\
java.lang.NullPointerException
\tat com.shop.Cart.lambda$total$0(Cart.java:31)
\tat com.shop.Cart.total(Cart.java:30)
\tat com.shop.Cart$Line.total(Cart.java:50)
\tat com.shop.Cart.<init>(Cart.java:9)
\tat com.shop.a.Util.run(Util.java:5)
\tat com.shop.b.Util.run(Util.java:7)
"""


@pytest.mark.parametrize(
    ("location", "region"),
    [
        ("Cart.java:31", "Cart.java:Cart.total"),
        ("src/main/java/com/shop/Cart.java:30", "Cart.java:Cart.total"),
        ("com.shop.Cart.total", "Cart.java:Cart.total"),
        ("at com.shop.Cart.total(Cart.java:30)", "Cart.java:Cart.total"),
        ("com.shop.Cart.total(Cart.java:30)", "Cart.java:Cart.total"),
        ("Cart.java:50", "Cart.java:Line.total"),
        ("Cart.java:9", "Cart.java:constructor"),
        ("Cart.java:36", "Cart.java:Cart.total"),
        ("Cart.java:37", "Cart.java:37"),
        ("Cart.java:45", "Cart.java:Line.total"),
        ("Util.java:5", "a/Util.java:run"),
        ("Util.java:7", "b/Util.java:run"),
        ("com.shop.b.Util.run", "b/Util.java:run"),
        ("total", "total"),
        ("com.other.Cart.total", "com.other.Cart.total"),
        ("com.shop.Cart.total()", "com.shop.Cart.total()"),
        ("com.shop.Cart.total(int, java.util.List)", "com.shop.Cart.total(int, java.util.List)"),
    ],
)
def test_frames_tell_where_there_is_no_source(location, region):
    assert index_of(JAVA_TRACE).region(location) == region


def test_a_frame_with_no_name_leaves_a_line():
    index = index_of("Error: x\n    at Object.<anonymous> (/app/a.js:3:1)\n    at /app/a.js:40:2")
    assert [index.region(f"a.js:{line}") for line in (3, 40)] == ["a.js:3", "a.js:40"]


def test_with_no_source_a_line_goes_with_the_nearest_frame():
    index = index_of("Error: x\n    at f (/app/a.js:10:1)\n    at /app/a.js:14:2")
    regions = [index.region(f"a.js:{line}") for line in (4, 5, 12, 13)]
    assert regions == ["a.js:4", "a.js:f", "a.js:f", "a.js:13"]


def test_a_source_that_is_only_an_extract_still_agrees_with_the_frames():
    index = index_of(sources={"cart.js": "function totalFor(a) {\n  return a.sku;\n}"})
    assert {index.region(each) for each in ("cart.js:14", "cart.js:2", "Cart.totalFor")} == {
        "cart.js:totalFor"
    }


@pytest.mark.parametrize(
    ("path", "region"),
    [
        ("/srv/My Sheets (copy)/formula engine.js", "formula engine.js:run"),
        ("node:internal/streams/writable", "writable:run"),
        ("node:fs", "node:fs:run"),
        ("/app/a.coffee", "a.coffee:run"),
    ],
)
def test_any_path_that_a_frame_prints_is_a_file(path, region):
    frame = f"at run ({path}:7:2)"
    index = index_of(f"Error: x\n    {frame}")
    assert {index.region(each) for each in (frame, f"{path}:7", f"{path}:run", region)} == {region}
    assert index.ground(f"{path}:7").span == frame
    assert index.lies_within(region, path)


def test_a_pasted_line_is_where_it_stands_and_not_what_it_mentions():
    source = "def load(path):\n    return open('rates.py')\ndef lock():\n    return load(a)"
    index = index_of("x", {"store.py": source})
    assert index.region("return open('rates.py')") == "store.py:load"
    assert index.region("return load(a)") == index.region("store.lock") == "store.py:lock"
    assert index.region("load(a)") == "store.py:load"


def test_a_source_with_no_grammar_or_an_odd_name():
    index = index_of("x", {"Dockerfile": "FROM a\nRUN b", "my app/a b.py": "def f():\n  pass"})
    assert index.region("Dockerfile:2") == "Dockerfile:2"
    assert index.region("my app/a b.py:2") == "my app/a b.py:f"
    assert index.lies_within("Dockerfile:2", "Dockerfile")
    assert index.lies_within("my app/a b.py:f", "my app/a b.py")


@pytest.mark.parametrize(
    ("region", "truth", "expected"),
    [
        ("cart.js:totalFor", "cart.js:14", True),
        ("cart.js:totalFor", "cart.js:16", True),
        ("cart.js:totalFor", "cart.js:totalFor", True),
        ("cart.js:totalFor", "Cart.totalFor", True),
        ("cart.js:totalFor", "cart.js", True),
        ("cart.js:totalFor", "/var/task/cart.js", True),
        ("cart.js:totalFor", "Cart", True),
        ("cart.js:totalFor", "cart.js:Cart", True),
        ("cart.js:handler", "Cart", False),
        ("cart.js:count", "cart.js:14", False),
        ("cart.js:totalFor", "cart.js:18", False),
        ("cart.js:totalFor", "order.js", False),
        ("cart.js:totalFor", "art.js", False),
        ("cart.js:totalFor", "order.js:totalFor", False),
        ("cart.js:totalFor", "Order.totalFor", False),
        ("cart.js", "cart.js", True),
        ("cart.js", "cart.js:14", False),
        ("cart.js:11", "cart.js:14", False),
        ("cart.js:1", "cart.js", True),
        ("order.js:12-15", "order.js:14", True),
        ("order.js:12-15", "lib/order.js:20", True),
        ("order.js:12-15", "order.js:21", False),
        ("order.js:12-15", "order.js:7", True),
        ("order.js:12-15", "order.js:6", False),
        ("order.js:12-15", "order.js", True),
        ("order.js:12", "other.js:12", False),
        ("a/order.js:12", "b/order.js:12", False),
        ("order.js:pay", "lib/order.js:pay", True),
        ("order.js:pay", "order.js:payAll", False),
        ("a.B.f(int)", "a.B.f(int)", True),
        ("a.B.f(int)", "a.B.f(long)", False),
        ("a.B.f()", "a.B.f(int)", False),
        ("a.B.f(int)", "a.B", True),
        ("a.BC.f(int)", "a.B", False),
        ("the database", "cart.js", False),
    ],
)
def test_lies_within(region, truth, expected):
    assert SampleIndex(SAMPLE).lies_within(region, truth) is expected


def test_an_inner_function_or_an_overload_lies_within_its_name():
    index = index_of("x", {file: PROGRAMS[file] for file in ("a.py", "A.java")})
    assert index.lies_within("a.py:inner", "a.py:5")
    assert not index.lies_within("a.py:A.run", "a.py:7")
    assert not index.lies_within("a.py:B.run", "a.py:13")
    assert index.lies_within("A.java:add@3", "A.java:add")
    assert not index.lies_within("A.java:add@3", "A.java:4")


def test_a_frame_lies_within_its_class():
    index = index_of(JAVA_TRACE)
    assert index.lies_within("Cart.java:Line.total", "com.shop.Cart")
    assert index.lies_within("Cart.java:37", "com.shop.Cart")
    assert index.lies_within("Cart.java:Cart.total", "com.shop.Cart.total(int)")
    assert not index.lies_within("Cart.java:Cart.total", "com.shop.Order")
    assert not index.lies_within("Cart.java:Cart.total", "com.other.Cart")
    assert not index.lies_within("a/Util.java:run", "com.shop.b.Util")


def test_line_region():
    assert line_region("c:/a.js:14") == ("c:/a.js", 14)
    assert {line_region(each) for each in ("a.js", "a.js:f", "a.js:f@3", "a.js:1-3")} == {None}


def test_recorded_symbols_are_neither_resolved_nor_merged(shared):
    folder = shared / "recorded-votes"
    samples = [json.loads(row) for row in (folder / "samples.jsonl").read_text().splitlines()]
    truths = {sample["id"]: sample["truth"]["locations"] for sample in samples}
    indexes = {sample["id"]: index_of(sample["trace"]) for sample in samples}
    rows = map(json.loads, (folder / "answers.jsonl").read_text().splitlines())
    for name, symbol in {(row["sample_id"], each) for row in rows for each in row["locations"]}:
        assert indexes[name].region(symbol) == symbol
        for truth in truths[name]:
            assert indexes[name].lies_within(symbol, truth) == (symbol == truth)


PIECES = ["cart.js", "Cart", "totalFor", ":", "14", "0", "-", ".", " ", "(", ")", "`", "/", "line "]
LOCATIONS = st.lists(st.sampled_from(PIECES), min_size=1).map("".join) | st.text(min_size=1)


@given(LOCATIONS.filter(str.strip))
def test_any_location_has_a_region_that_lies_within_it(location):
    index = SampleIndex(SAMPLE)
    assert index.region(location)
    assert index.lies_within(index.region(location), location)
