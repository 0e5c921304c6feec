import csv
import json

import pytest

from evaluator.answers.index import SampleIndex
from evaluator.code.fixes import read_fix
from evaluator.code.history import Repository
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import read_crashes
from evaluator.store.labels import all_labels
from evaluator.store.samples import store_sample
from tests.support.repositories import commit

CART = '''import math

LIMIT = 3


class Cart:
    def total(self):
        """The sum."""
        for item in self.items:
            self.add(item)
        return self.sum

    def add(self, item):
        def price():
            return item.price

        self.sum += price()
'''
JAVA = """class Cart {
    Cart(int n) { size = n; }
    Cart() { size = 0; }
    int add(int n) { return n; }
    int add(List<Item> items) { return 1; }
}
"""
ROUTES = "const tax = (n) => {\n  return n * 2;\n};\napp.get('/', (req) => {\n  send(req.a);\n});\n"
FILES = {"cart.py": CART, "Cart.java": JAVA, "routes.js": ROUTES, "cart.pl": "a;\nb;\nc;\n"}
FILES["split.js"] = "var split = function splitQuery(a) {\n  return a;\n};\n"


def fixed(root, path, *edits, also=None):
    commit(root, FILES)
    text = FILES[path]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return commit(root, {path: text, "tests/test_cart.py": "def test():\n    1\n"} | (also or {}))


@pytest.mark.parametrize(
    ("path", "edits", "lines_by_location"),
    [
        ("cart.py", [("self.sum\n", "0\n"), ("math", "os")], {"Cart.total": 11}),
        ("cart.py", [("        return self", "            return self")], {"Cart.total": 11}),
        ("cart.py", [("item.price", "0"), ("The sum", "A sum")], {"Cart.add.price": 15}),
        ("cart.py", [("+= price()", "= 1"), ("(item)\n", "(\n  item)  # x\n")], {"Cart.add": 17}),
        ("cart.py", [("= 3", "= 4")], {"3": 3, "LIMIT": None}),
        ("cart.py", [("Cart:\n", "Cart:\n    def __len__(self):\n        1\n")], {"Cart": 9}),
        ("Cart.java", [("return 1", "return 2")], {"Cart.add(List)": 5}),
        ("Cart.java", [("size = 0", "size = 1")], {"Cart.Cart()": 3}),
        ("routes.js", [("* 2", "* 3"), ("req.a", "req.b")], {"tax": 2, "5": 5}),
        ("split.js", [("a;", "b;")], {"splitQuery": 2, "split": None}),
        ("cart.pl", [("b;", "d;")], {"2": 2}),
    ],
)
def test_the_truth_is_the_code_that_a_fix_changes(tmp_path, path, edits, lines_by_location):
    truth = read_fix(Repository(tmp_path), fixed(tmp_path, path, *edits, also={"NEWS.md": "x"}))
    assert truth.locations == tuple(f"{path}:{place}" for place in lines_by_location)
    assert "test_cart" not in truth.fix_diff
    index = SampleIndex(Sample(id="a", trace="x", sources=FILES))
    for location, line in zip(truth.locations, lines_by_location.values(), strict=True):
        assert index.compare(
            index.region(f"{path}:{line}" if line else location.split(":")[1]), location
        )
        assert not index.compare(index.region("Cart.java:4"), location)


def test_the_fixs_message_is_masked_and_kept_with_the_truth_alone(tmp_path, database):
    commit(tmp_path, FILES)
    message = "Round the total\n\nReported-by: ann@example.com"
    fix = commit(tmp_path, {"cart.py": CART.replace("self.sum\n", "0\n")}, message)
    row = json.dumps({"id": "a", "trace": "x", "truth": {"fix_commit": fix}})
    store_sample(database, read_crashes(row, repo=tmp_path)[0])
    assert all_labels(database)[0].fix_message == "Round the total\n\nReported-by: [EMAIL]"
    assert "Round" not in database.value("SELECT body FROM samples")


def test_a_moved_file_is_named_as_it_was(tmp_path):
    commit(tmp_path, FILES)
    fix = commit(tmp_path, {"cart.py": None, "shop/cart.py": CART.replace("self.sum\n", "0\n")})
    assert read_fix(Repository(tmp_path), fix).locations == ("cart.py:Cart.total",)


@pytest.mark.parametrize(
    ("revision", "message"),
    [("HEAD", "changes no existing code"), ("HEAD~", "no parent"), ("--all", "has no commit")],
)
def test_a_commit_that_locates_nothing_is_refused(tmp_path, revision, message):
    fixed(tmp_path, "cart.py", ("The sum", "A sum"))
    with pytest.raises(InputError, match=message):
        read_fix(Repository(tmp_path), revision)


def test_a_sample_takes_its_locations_from_its_fix(tmp_path, database):
    fix = fixed(tmp_path, "cart.py", ("self.sum\n", "'ann@example.com'\n"))
    row = json.dumps({"id": "a", "trace": "x", "truth": {"fix_commit": fix[:9]}})
    store_sample(database, read_crashes(row, repo=tmp_path)[0])
    (label,) = all_labels(database)
    assert (label.locations, label.fix_commit) == (("cart.py:Cart.total",), fix)
    assert "+        return '[EMAIL]'" in label.fix_diff
    with pytest.raises(InputError, match="add --repo"):
        read_crashes(row)


def test_a_label_sheet_takes_a_fix(tmp_path, database, driftgate):
    repo, sheet = tmp_path / "repo", tmp_path / "labels.csv"
    first = fixed(repo, "cart.py", ("self.sum\n", "0\n"))
    second = commit(repo, {"Cart.java": JAVA.replace("return n", "return 0")})
    store_sample(database, Sample(id="a", trace="x"))
    sheet.write_text("sample_id,Fix commit\na,f00dfeed\n")
    assert "has no commit 'f00dfeed'" in driftgate("labels", "import", sheet, "--repo", repo).err
    sheet.write_text(f"sample_id,Fix commit\na, {first[:8].upper()}\n")
    assert "Added 1 label" in driftgate("labels", "import", sheet, "--repo", repo).out

    driftgate("labels", "export", sheet)
    (row,) = csv.DictReader(sheet.read_text("utf-8-sig").splitlines())
    assert (row["locations"], row["fix_commit"]) == ("cart.py:Cart.total", first)
    assert "Added 0 labels" in driftgate("labels", "import", sheet).out
    assert "Added 1 label" in driftgate("labels", "import", sheet, "--db", tmp_path / "b.db").out

    sheet.write_text(sheet.read_text().replace(first, second))
    driftgate("labels", "import", sheet, "--repo", repo)
    assert [label.locations for label in all_labels(database)] == [("Cart.java:Cart.add(int)",)]
