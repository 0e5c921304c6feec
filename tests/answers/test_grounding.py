import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Citation
from evaluator.answers.index import Line, SampleIndex
from evaluator.code.document import evidence_unit
from tests.support.answer_reading import (
    CART,
    HANDLER_FRAME,
    LIBRARY_FRAME,
    LINE_14,
    MESSAGE,
    SAMPLE,
    TOP_FRAME,
    TRACE,
    index_of,
)

LINES_13_14 = f"let total = 0;\n    {LINE_14}"
PYTHON_TRACE = """\
Traceback (most recent call last):
  File "/app/shop.py", line 41, in main
    price(order)
  File "/app/shop.py", line 2, in price
    return order["sku"]
KeyError: 'sku'
"""


def ground(quote):
    return SampleIndex(SAMPLE).ground(quote)


@pytest.mark.parametrize(
    ("quote", "span"),
    [
        (LINE_14, LINE_14),
        (f"    {LINE_14}\n", LINE_14),
        ("Cannot read properties of undefined", "Cannot read properties of undefined"),
        ("TypeError", "TypeError"),
        ("(reading 'sku')", "(reading 'sku')"),
        ("prices[this", "prices[this"),
        ("<=", "<="),
        ("0.25", "0.25"),
        ("total+=prices[ this.items[0].sku ];", LINE_14),
        ("Cannot  read\tproperties\u00a0of", "Cannot read properties of"),
        ("Cannot read\nproperties", "Cannot read properties"),
        ('reading "sku"', "reading 'sku'"),
        ("reading ‘sku’", "reading 'sku'"),
        ("reading “sku”", "reading 'sku'"),
        ("ＴｙｐｅＥｒｒｏｒ：", "TypeError:"),
        ("Type\u200bError", "TypeError"),
        ("It's nice", "Its nice"),
        ("It’s nice, elegant looking", "Its nice, elegant looking"),
        (f"`{LINE_14}`", LINE_14),
        (f"`` {LINE_14} ``", LINE_14),
        (f"```js\n{LINE_14}\n```", LINE_14),
        (f'"{LINE_14}"', LINE_14),
        ("`It's nice`", "Its nice"),
        ("cart.js:14", LINE_14),
        ("`cart.js:14`", LINE_14),
        ("/var/task/cart.js:14:9", LINE_14),
        ("./cart.js:14", LINE_14),
        ("at cart.js:14", LINE_14),
        ("(cart.js:14)", LINE_14),
        ("cart.js#L14", LINE_14),
        ("cart.js, line 14", LINE_14),
        ("line 14 of cart.js", LINE_14),
        ("cart.js:1", "const RATE = 0.25;"),
        ("cart.js:23", "};"),
        ("layer.js:95", LIBRARY_FRAME),
        (f"14| {LINE_14}", LINE_14),
        (f"14|     {LINE_14}", LINE_14),
        (f"> 14 |   {LINE_14}", LINE_14),
        (f"14: {LINE_14}", LINE_14),
        (f"14\t{LINE_14}", LINE_14),
        (f"Line 14: `{LINE_14}`", LINE_14),
        (f"`L14 {LINE_14}`", LINE_14),
        (f"cart.js:14: {LINE_14}", LINE_14),
        (f"cart.js:14:9 - {LINE_14}", LINE_14),
        (f"cart.js:14: {TOP_FRAME}", TOP_FRAME),
        ("14| this.items", "this.items"),
        ("cart.js:9: items", "items"),
    ],
)
def test_a_quote_finds_the_samples_own_text(quote, span):
    citation = ground(quote)
    row = next(row for row in (TRACE + CART).split("\n") if span in row)
    assert (citation.quote, citation.span, len(citation.units)) == (quote, span, 1)
    assert "items" in quote or citation.units == (evidence_unit(row),)


@pytest.mark.parametrize(
    "quote",
    [
        "Amazon",
        "'Amazon'",
        "total < 10",
        "total <",
        "= 10",
        "total = prices",
        "Cannot read prop",
        "annot read",
        "Type Error",
        "Cannotread",
        "typeerror",
        "25",
        "RATE = 0",
        "(reading sku)",
        "Cannot read ... undefined",
        f"{LINE_14} is wrong",
        "cart.js:41",
        "cart.js:25",
        "cart.js:0",
        "cart.js:2",
        "cart.js:14-13",
        "cart.js:20-90",
        "art.js:14",
        "order.js:14",
        "layer.js:59",
        "layer.js:14",
        "layer.js:95-96",
        "line 41",
        "the bug is in cart.js:14",
        "at Cart.totalFor (/var/task/cart.js:41:9)",
        "at Cart.totalFor (/var/task/cart.js:13:9)",
        "at Cart.count (/var/task/cart.js:14:9)",
        f"41| {LINE_14}",
        f"13| {LINE_14}",
        f"15| {LINE_14}",
        f"cart.js:41: {LINE_14}",
        f"order.js:14: {LINE_14}",
        f"layer.js:14: {TOP_FRAME}",
        f"21: {TOP_FRAME}",
        "cart.js:14: invented()",
        "14|",
        f"{LINE_14}\ninvented();",
        f"{LINE_14}\nreturn total;",
        "",
        " \n",
        "\u200b",
        "``",
        '""',
    ],
)
def test_a_near_miss_is_a_mismatch(quote):
    assert ground(quote) == Citation(quote, None, ())


@pytest.mark.parametrize("quote", ["total", "this.items", "/var/task/cart.js", "sku", "}" * 3])
def test_a_fragment_that_fits_different_units_is_not_found(quote):
    assert ground(quote).span is None


def test_a_line_that_stands_twice_is_one_unit():
    assert ground("return total").units == ("return total;",)
    assert ground("cart.js:16").units == ground("cart.js:22").units == ("return total;",)


def test_a_line_in_both_the_trace_and_the_source_is_one_unit():
    index = index_of(PYTHON_TRACE, {"shop.py": "def price(order):\n\treturn  order['sku']\n"})
    units = {index.ground(quote).units for quote in ('return order["sku"]', "shop.py:2", "order[")}
    assert units == {('return order["sku"]',)}


@pytest.mark.parametrize(
    "quote",
    [
        LINES_13_14,
        f"let total = 0;\r\n{LINE_14}",
        f"let total = 0; {LINE_14}",
        f"13| let total = 0;\n14| {LINE_14}",
        f"```\n13: let total = 0;\n14: {LINE_14}\n```",
        f"cart.js:13-14: let total = 0;\n{LINE_14}",
        f"13| let total = 0;\n14| {LINE_14[:9]}\n{LINE_14[9:]}",
        "cart.js:13-14",
        "lines 13-14 of cart.js",
    ],
)
def test_a_quote_of_several_lines_covers_each(quote):
    assert ground(quote) == Citation(quote, LINES_13_14, ("let total = 0;", LINE_14))


def test_a_quote_of_several_lines_may_start_and_end_inside_them():
    assert ground("total = 0; total +=").span == "total = 0;\n    total +="
    assert ground(f"{TOP_FRAME}\n{HANDLER_FRAME}").units == (TOP_FRAME, HANDLER_FRAME)
    assert ground("1| const RATE = 0.25;\n2|\n3| class Cart {").units == (
        "const RATE = 0.25;",
        "class Cart {",
    )
    assert ground("cart.js:16-22").units.count("return total;") == 1


def test_the_closest_fit_wins():
    index = index_of("say(It's ok) now\nsay(Its ok) later\na = 1\nb(a = 1)\nc(a=1)\nd(a=1)")
    assert index.ground("It's ok").units == ("say(Its ok) now",)
    assert index.ground("Its ok").units == ("say(Its ok) later",)
    assert index.ground("It’s ok").span is None
    assert index.ground("a = 1").units == index.ground("a=1").units == ("a = 1",)
    index = index_of("x = 1\ny\nz(x = 1\ny\nx=1\ny\nx = 1\ny)")
    assert index.ground("x = 1\ny").units == ("x = 1", "y")


def test_a_fragment_may_stand_twice_on_one_line_or_on_the_next():
    assert index_of("f(a, a)\nb").ground("a") == Citation("a", "a", ("f(a, a)",))
    assert index_of("f(a)\na b").ground("a").span is None
    assert index_of("f(a)\n\na b").ground("a").span is None


def test_a_reference_means_the_source_line_else_the_frame():
    assert index_of().ground("cart.js:14").span == TOP_FRAME
    assert index_of(TRACE, {"cart.js": "short();"}).ground("cart.js:14").span == TOP_FRAME
    assert index_of(TRACE, {"cart.js": "short();"}).ground("cart.js:0-1").span is None
    assert index_of(TRACE, {"cart.js": "short();"}).ground("cart.js:1").span == "short();"
    assert index_of(TRACE, {"cart.js": "\n" * 20}).ground("cart.js:14").span == TOP_FRAME
    index = index_of(PYTHON_TRACE)
    assert index.ground("shop.py:41").span == 'File "/app/shop.py", line 41, in main'
    assert index.ground("shop.py:14").span is index.ground("shop.py:2-41").span is None
    assert index.ground("41: price(order)").span == "price(order)"
    assert index.ground("line 41").span == "line 41"
    assert index.ground("line 4").span is index.ground("line 14").span is None


def test_a_frame_printed_on_two_lines_is_cited_by_the_one_with_its_number():
    trace = "panic: x\n\ngoroutine 1 [running]:\nmain.total(0xc00014)\n\t/app/main.go:14 +0x1d\n"
    assert index_of(trace).ground("main.go:14").span == "/app/main.go:14 +0x1d"


def test_a_reference_that_fits_two_files_needs_a_frame_to_tell():
    sources = {"a/util.js": "one();\ntwo();", "b/util.js": "three();\nfour();"}
    index = index_of("Error: x\n    at f (/app/b/util.js:2:1)", sources)
    assert index.ground("util.js:1").span is None
    assert index.ground("util.js:2").span == "four();"
    assert index.ground("util.js:2: four()").span == "four()"
    assert index.ground("a/util.js:2").span == "two();"
    assert index.ground("a/util.js:2: four()").span is None
    assert index.ground("2| two()").span == "two()"


def test_a_library_file_is_not_the_source_of_that_name():
    frame = "at g (/app/node_modules/pg/lib/index.js:1:1)"
    index = index_of(f"Error: x\n    {frame}\n    at f (/app/index.js:2:1)", {"index.js": "a;\nb;"})
    assert index.ground("pg/lib/index.js:1").span == frame
    assert index.ground("index.js:1").span == "a;"


def test_a_firefox_frame_is_a_quote_and_not_a_reference():
    frame = "totalFor@https://shop.example/cart.js:14:9"
    index = index_of(f"TypeError: x\n{frame}", SAMPLE.sources)
    assert index.ground(frame).span == frame
    assert index.ground(frame.replace("14", "13")).span is None


def test_a_file_name_may_hold_a_space():
    assert index_of("x", {"my notes.txt": "a\nb"}).ground("my notes.txt:2").span == "b"


@pytest.mark.parametrize(
    ("text", "quote", "span"),
    [
        ("un cafe\u0301 noir", "café", "cafe\u0301"),
        ("un café noir", "cafe\u0301", "café"),
        ("un café noir", "cafe", None),
        ("the ﬁrst ﬁle is gone", "file is", "ﬁle is"),
        ("wait… done now", "wait.", "wait…"),
        ("cafe\u0301 cafe\u0301 au lait", "au", "au"),
        ("错误：找不到配置文件，退出", "找不到配置文件,", "找不到配置文件，"),
        ("say It’s nice now", "Its nice", "It’s nice"),
        ("say It's nice now", "s nice", None),
        ("log(f'total')", 'f"total"', "f'total'"),
        ("log(rb'total')", 'rb"total"', "rb'total'"),
        ("a === b", "a == b", None),
        ("a !== b", "== b", None),
        ("a?.b", "a?", None),
        ("i++", "i+", None),
        ("x=-1", "x = -1", "x=-1"),
        ("$total = 1", "total", None),
        ("user_id = 1", "user", None),
        ("a\r\nb c\r\n", "b", "b"),
        ("a `b` c", "`b`", "`b`"),
        ("cart.rb:3:in `total'", "in 'total'", "in `total'"),
    ],
)
def test_tokens_and_unicode_forms(text, quote, span):
    assert index_of(text).ground(quote).span == span


def test_a_quote_with_no_token_finds_nothing_even_in_one_line():
    assert index_of("failed").ground("\u200b") == Citation("\u200b")


def test_the_question_is_searched_last():
    index = index_of("no evidence shown", question="Why is no evidence on the page?")
    assert index.ground("no evidence").units == ("no evidence shown",)
    assert index.ground("the page").span == "the page"
    assert index.units == {"no evidence shown"}


def test_the_index_lists_lines_units_and_identifiers():
    index = index_of("Oops 12\r\n\r\n  Oops  12", {"lib/a.php": "$x1 = 2;"}, question="Why?")
    assert index.lines == [
        Line(None, 1, "Oops 12", "Oops 12"),
        Line(None, 2, "", None),
        Line(None, 3, "  Oops  12", "Oops 12"),
        Line("lib/a.php", 1, "$x1 = 2;", "$x1 = 2;"),
    ]
    assert index.units == {"Oops 12", "$x1 = 2;"}
    assert index.identifiers == {"Oops", "$x1", "x1", "Why", "lib/a.php", "a.php"}
    assert {"cart.js", "/var/task/cart.js", "totalFor"} <= index_of().identifiers


def test_every_line_finds_its_own_unit():
    index = SampleIndex(SAMPLE)
    for line in filter(lambda line: line.unit, index.lines):
        assert index.ground(line.text).units == (line.unit,)
    assert index.ground(MESSAGE) is index.ground(MESSAGE)


PIECES = ["a", "b", "It's", "é", "e\u0301", "ﬁ", "…", "<", "=", "1", ".", " ", "\n", "'", "’", "中"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join)


@given(TEXTS, TEXTS, TEXTS)
def test_a_span_is_always_the_samples_own_text(before, quote, after):
    index = index_of(f"{before} {quote.replace('é', 'e' + chr(0x301))} {after}")
    citation = index.ground(quote)
    assert bool(citation.span) == bool(citation.units)
    assert (citation.span or "") in index.sample.trace
    assert set(citation.units) <= index.units
