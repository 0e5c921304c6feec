import json
import os

import pytest

from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import match_path
from evaluator.loading.samples import read_crashes
from tests.support.file_trees import write_tree

LONG = "".join(f"step({number});\n" for number in range(1, 201))
FILES = {
    "src/cart.js": LONG,
    "dist/cart.js": "built",
    "src/tax/rates.js": "const rate = RATES[region.code];\n// by ann@example.com\n",
    "src/main/java/shop/Cart.java": "class Cart {}",
    "src/main/java/legacy/Cart.java": "class Cart {}",
    "src/main/java/shop/Util.java": "class Util {}",
    "node_modules/left/pad.js": "library",
    "logo.png": b"\x89PNG\r\n\x1a\n",
    ".env": "MODE=live",
}


@pytest.fixture
def repo(tmp_path):
    return write_tree(tmp_path / "repo", FILES)


def at(*places):
    return "Error: x" + "".join(f"\n    at f ({place}:1)" for place in places)


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("/var/task/src/cart.js", "src/cart.js"),
        ("webpack://shop/./src/cart.js?4f2a", "src/cart.js"),
        ("file:///srv/My%20Shop/src/cart.js", "src/cart.js"),
        ("https://shop.example/test/cart.js?v=2", "test/cart.js"),
        ("C:\\Work\\Shop\\SRC\\Cart.js", "src/cart.js"),
        ("./src/cart.js?t=1710000000", "src/cart.js"),
        ("/srv/cafe\u0301.py", "caf\u00e9.py"),
        ("test/../src/cart.js", "src/cart.js"),
        ("/srv/shop/util.py", "util.py"),
        ("/var/task/index.js", "web/index.js"),
        ("cart.js", None),
        ("art.js", None),
        ("/srv/app/api/index.js", None),
        ("/usr/lib/python3.11/site-packages/requests/util.py", None),
        ("", None),
    ],
)
def test_a_deployed_path_maps_onto_one_known_file(named, expected):
    known = [
        "src/cart.js",
        "test/cart.js",
        "util.py",
        "lib/util.py",
        "web/index.js",
        "caf\u00e9.py",
    ]
    assert match_path(named, known) == expected


def test_whole_files_are_attached_and_windows_round_the_frames_shown(repo):
    trace = at("/var/task/src/cart.js:5", "/var/task/cart.js:100", "/a/node_modules/left/pad.js:1")
    (sample,) = read_crashes(trace, repo=repo)
    assert sample.sources == {"src/cart.js": LONG}
    assert sample.excerpts == {"src/cart.js": ((1, 25), (80, 120))}
    assert sample.crash_key == read_crashes(trace)[0].crash_key


def test_a_java_package_chooses_among_files_of_one_name(repo):
    trace = "a.Gone\n\tat shop.Cart$Line.f(Cart.java:1)\n\tat vendor.Util.g(Util.java:1)"
    assert list(read_crashes(trace, repo=repo)[0].sources) == ["src/main/java/shop/Cart.java"]


def test_the_checkout_may_be_that_of_an_installed_library(repo):
    (sample,) = read_crashes(at("/a/node_modules/shop/src/tax/rates.js:1"), repo=repo)
    assert list(sample.sources) == ["src/tax/rates.js"]


def test_a_librarys_own_failing_test_brings_the_librarys_frames(tmp_path):
    code, test = "src/main/java/org/json/Tokener.java", "src/test/java/org/json/TokenerTest.java"
    write_tree(tmp_path, {code: "// one\n" * 60, test: "// two\n" * 9})
    trace = (
        "org.json.JSONException: no\n\tat org.json.Tokener.next(Tokener.java:50)\n"
        "\tat org.json.TokenerTest.reads(TokenerTest.java:5)"
    )
    (sample,) = read_crashes(trace, repo=tmp_path)
    assert (set(sample.sources), sample.excerpts[code]) == ({code, test}, ((30, 60),))


def test_a_samples_own_sources_come_first(repo):
    sample = Sample(id="a", trace=at("/var/task/src/cart.js:1"), sources={"cart.js": "mine"})
    assert Checkout(repo).attach(sample) == sample


def test_a_line_past_the_end_is_not_shown_as_if_it_were_the_crash(repo):
    assert read_crashes(at("/var/task/src/cart.js:900"), repo=repo)[0].sources == {}


def test_sources_are_redacted_unless_that_is_turned_off(repo):
    for redact, ending in [(True, "[EMAIL]\n"), (False, "ann@example.com\n")]:
        (sample,) = read_crashes(at("rates.js:1"), repo=repo, redact=redact)
        assert sample.sources["src/tax/rates.js"].endswith(ending)


def test_nothing_outside_the_checkout_is_read(repo, tmp_path):
    outside = write_tree(tmp_path / "outside", {"private.js": "private"})
    (repo / "link.js").symlink_to(outside / "private.js")
    (repo / "linked").symlink_to(outside)
    os.mkfifo(repo / "pipe.js")
    named = [f"{outside}/private.js", "../outside/private.js", "link.js", "linked/private.js"]
    trace = at(*(f"{path}:1" for path in [*named, "pipe.js", "./.env"]))
    (sample,) = read_crashes(trace, repo=repo, include=["*.js"])
    assert set(sample.sources) == {"src/cart.js", "dist/cart.js", "src/tax/rates.js"}
    assert Checkout(repo).files_cited(" ".join([*named, ".env"]), sample) == {}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("src/*.js", {"src/cart.js"}),
        ("src/**/*.js", {"src/cart.js", "src/tax/rates.js"}),
        ("src\\tax", {"src/tax/rates.js"}),
        ("Util.*", {"src/main/java/shop/Util.java"}),
    ],
)
def test_included_files_are_shown_whole(repo, pattern, expected):
    (sample,) = read_crashes("The page is blank", repo=repo, include=[pattern])
    assert (set(sample.sources), sample.excerpts) == (expected, {})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("../*", "leads outside"), ("/srv/*", "leads outside"), ("*.png", "matches no text file")],
)
def test_a_bad_pattern_is_refused(repo, pattern, message):
    with pytest.raises(InputError, match=message):
        read_crashes("The page is blank", repo=repo, include=[pattern])


def test_include_needs_a_checkout():
    with pytest.raises(InputError, match="add --repo"):
        read_crashes("The page is blank", include=["*.js"])


@pytest.mark.parametrize(
    "reply",
    [
        "The fault is in src/tax/rates.js.",
        json.dumps({"citations": [{"file": "src\\tax\\rates.js", "line": 1}]}),
        json.dumps({"evidence": ["step(3);", "const rate = RATES[region.code];"]}),
    ],
)
def test_a_reply_cites_a_file_by_name_or_by_quoting_it(repo, reply):
    (sample,) = read_crashes(at("/var/task/src/cart.js:1"), repo=repo)
    assert list(Checkout(repo).files_cited(reply, sample)) == ["src/tax/rates.js"]
