import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples
from evaluator.prompts.own_names import NAME
from evaluator.prompts.renaming import rename_sample, restore_names, swap_names
from tests.support.answer_reading import PERFECT, SAMPLE, TRACE, read
from tests.support.bundled import skip_without_interpreter


def renamed(sources, trace="It failed."):
    """The sample's own names that were changed."""
    return set(rename_sample(Sample(id="s", trace=trace, sources=sources))[1].values())


def test_the_trace_and_the_sources_change_alike():
    shown, renaming = rename_sample(
        SAMPLE.changed(question="Why is event.body empty in the event?")
    )
    assert "= user.profile.items;" in shown.sources["cart.js"]
    assert "overall += costs[this.items[0].mySku];" in shown.sources["cart.js"].split("\n")[13]
    assert "(reading 'mySku')\n    at Basket.overallFor (/var/task/cart.js:14:9)" in shown.trace
    assert "at Layer.handle (/var/task/node_modules/express/lib/layer.js:95:5)" in shown.trace
    assert shown.question == "Why is user.profile empty in the event?"
    assert renaming["user"] == "event"


def test_an_answer_in_the_shown_names_reads_as_one_in_the_samples_own():
    _, renaming = rename_sample(SAMPLE)
    own = PERFECT | {
        "fault_hypothesis": "totalFor reads `sku` although event.body has none.",
        "fault_location": "Cart.totalFor",
        "verification_code": "assert(prices[sku] === total)",
    }
    names = {name: shown for shown, name in renaming.items()}
    shown = {key: json.loads(swap_names(json.dumps(value), names)) for key, value in own.items()}
    assert shown["fault_location"] == "Basket.overallFor"
    assert read(shown, arm="renamed", renaming=renaming) == read(own)


@pytest.mark.parametrize(
    ("file", "source", "own"),
    [
        (
            "m.py",
            "import os.path\nfrom decimal import Decimal\n"
            "class Shelf(Base):\n"
            "    def on_tick(self): pass\n"
            "class Bin:\n"
            "    def __init__(self, rows, depth: int = 1):\n"
            "        self.weight = sorted(rows, reverse=depth)\n"
            "    def refill(self, reverse, getcwd):\n"
            "        for part in self.weight: max = os.getcwd().frobnicate(part)\n",
            {"Shelf", "Bin", "rows", "depth", "weight", "refill", "part"},
        ),
        (
            "m.js",
            "const { readFile } = require('fs');\nconst axios = require('axios');\n"
            "function ship(parcel, req, retries) {\n"
            "  const finish = parcel.zone.padStart(2) + req.cookies + Math.PI;\n"
            "  axios.post(parcel.zone, { retries, maxRedirects: 1 }).on('finish', readFile);\n"
            "  return { tracking: finish };\n}",
            {"ship", "parcel", "req", "zone", "tracking"},
        ),
        (
            "M.java",
            "import java.util.List;\nclass Shelf implements Listener {\n"
            "  public void onEvent(List<String> parts) { int width = parts.getFirst().width(); }\n"
            "}\nclass Bin { int depth;\n"
            "void refill(Bin other) { other.refill(this); other.depth++; } }",
            {"Shelf", "parts", "Bin", "depth", "refill", "other"},
        ),
        (
            "m.go",
            'package main\nimport "fmt"\ntype Bin struct { depth int }\n'
            "func refill(bin Bin) { width := bin.depth; fmt.Println(width) }",
            {"Bin", "depth", "refill", "width"},
        ),
        (
            "m.rs",
            "struct Bin { depth: u32 }\nimpl Display for Bin { fn show(&self) {} }\n"
            "fn refill(shelf: Bin) { let width = shelf.depth.pow(2); }",
            {"Bin", "depth", "refill", "shelf", "width"},
        ),
        (
            "m.cs",
            "class Bin { int Refill(int depth) { var width = Math.Abs(depth); return width; } }",
            {"Bin", "Refill", "depth", "width"},
        ),
        (
            "m.rb",
            "class Bin\n  def refill(depth)\n    width = depth.succ\n    puts width\n  end\nend",
            {"Bin", "refill", "depth", "width"},
        ),
        (
            "m.php",
            "<?php function refill($depth) { $width = strlen($depth) + $_GET['a']; }",
            {"refill", "depth", "width"},
        ),
        (
            "m.c",
            "#include <stdio.h>\nint refill(char *depth) { size_t width = strlen(depth); }",
            {"refill", "depth", "width"},
        ),
        (
            "m.kt",
            "class Bin {\n  fun refill(depth: Int) {\n    val width = depth.toLong()\n  }\n}\n",
            {"Bin", "refill", "depth", "width"},
        ),
    ],
)
def test_only_the_programs_own_names_change(file, source, own):
    assert renamed({file: source}) == own


def test_a_word_of_the_runtimes_message_is_left_alone():
    source = "def pick(division, zero, shares):\n    return shares / 0\n"
    assert renamed({"m.py": source}, "ZeroDivisionError: division by zero") == {"pick", "shares"}


def test_a_near_miss_that_may_be_the_bug_is_kept():
    sources = {"m.js": "function f(row) { return row.userId; }", "rows.json": '{"user_id": 1}'}
    assert renamed(sources) == {"row"}


def test_a_file_follows_the_class_that_it_is_named_after():
    trace = "java.lang.Error\n\tat shop.Cart.total(Cart.java:1)"
    sources = {"shop/Cart.java": "class Cart { int total(int shop) {} }"}
    sample = Sample(id="s", trace=trace, sources=sources, excerpts={"shop/Cart.java": ((1, 1),)})
    shown, _ = rename_sample(sample)
    assert list(shown.sources) == list(shown.excerpts) == ["shop/Basket.java"]
    assert shown.trace.endswith("at shop.Basket.overall(Basket.java:1)")


def test_a_trace_alone_gives_up_its_own_functions():
    assert renamed({}, TRACE) == {"Cart", "totalFor", "handler", "sku"}


def test_a_sample_with_nothing_to_rename_says_so(caplog):
    assert renamed({}) == set()
    assert "sample s has no identifier that can be renamed" in caplog.text


def test_carets_stay_under_their_code():
    trace = 'Traceback (most recent call last):\n  File "m.py", line 2, in f\n'
    trace += "    return total + order[0]\n                   ~~~~~^^^\nKeyError: 0"
    source = "def f(total, order):\n    return total + order[0]"
    shown, _ = rename_sample(Sample(id="s", trace=trace, sources={"m.py": source}))
    assert "    return overall + purchase[0]\n                     ~~~~~~~~^^^\n" in shown.trace


@pytest.mark.parametrize(
    ("text", "restored"),
    [
        ("The user opened a profile. Overall, fine.", None),
        ("The user's username", None),
        ("`user` and user.profile and f(user)", "`event` and event.body and f(event)"),
        ("the user object", "the event object"),
        ("profile is undefined", "body is undefined"),
        ("check whether profile exists", "check whether body exists"),
        ("assert user", "assert event"),
        ("then mySku breaks the Basket", "then sku breaks the Cart"),
        ("检查profile的值", "检查body的值"),
        ("user", "event"),
    ],
)
def test_prose_is_restored_only_where_a_word_is_used_as_a_name(text, restored):
    renaming = {
        "user": "event",
        "profile": "body",
        "mySku": "sku",
        "Basket": "Cart",
        "Overall": "Total",
    }
    assert restore_names(text, renaming) == (restored or text)


def assert_reversible(sample):
    shown, renaming = rename_sample(sample)
    sources = {
        swap_names(f, renaming): swap_names(text, renaming) for f, text in shown.sources.items()
    }
    assert sources == sample.sources
    assert NAME.findall(swap_names(shown.trace, renaming)) == NAME.findall(sample.trace)
    assert shown.trace.count("\n") == sample.trace.count("\n")
    assert len(set(renaming.values())) == len(renaming)
    return renaming


COLLIDING = "event user myEvent ourEvent ownEvent event2 member total overall Total TOTAL _total"


@given(st.lists(st.sampled_from(COLLIDING.split()), min_size=1, unique=True))
def test_new_names_never_collide(names):
    source = "".join(f"let {name} = 1;\n" for name in names)
    renaming = assert_reversible(Sample(id="s", trace="x", sources={"m.js": source}))
    assert set(renaming.values()) == set(names)
    assert not set(renaming) & set(names)


BUNDLED = load_samples([])


@pytest.mark.parametrize("sample", BUNDLED, ids=lambda sample: sample.id)
def test_every_bundled_sample_is_renamed_and_restored(sample):
    assert assert_reversible(sample)


@pytest.mark.parametrize(
    "sample",
    [each for each in BUNDLED if each.reproduction and each.metadata["language"] != "java"],
    ids=lambda sample: sample.id,
)
def test_a_renamed_program_fails_as_its_renamed_trace_says(sample, tmp_path):
    skip_without_interpreter(sample)
    shown, renaming = rename_sample(sample)
    names = {own: new for new, own in renaming.items()}
    for file, text in sample.reproduction.files.items():
        path = tmp_path / swap_names(file, names)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(swap_names(text, names))
    program, *arguments = sample.reproduction.command
    result = subprocess.run(
        [shutil.which(program) if program == "node" else sys.executable]
        + [swap_names(argument, names) for argument in arguments],
        cwd=tmp_path,
        env={
            key: swap_names(value, names) for key, value in sample.reproduction.environment.items()
        },
        capture_output=True,
        text=True,
        check=False,
    )
    expected, actual = parse_trace(shown.trace), parse_trace(result.stdout + result.stderr)
    assert actual.error_type == expected.error_type
    assert (actual.origin and actual.origin.line) == (expected.origin and expected.origin.line)
