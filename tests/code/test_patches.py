import pytest

from evaluator.code.patches import fenced_patch, patched_places

SOURCE = """\
import os


class Cart:
    def total(self):
        items = self.items
        return sum(items)

    def count(self):
        items = self.items
        return len(items)
"""
TOTAL = (
    "         items = self.items\n-        return sum(items)\n+        return sum(items or ())\n"
)


def diff(path, *hunks):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n" + "".join(hunks)


@pytest.mark.parametrize(
    "patch",
    [
        diff("shop/cart.py", "@@ -6,2 +6,2 @@\n", TOTAL),
        diff("shop/cart.py", "@@ -10,70 +10,9 @@ def count(self):\n", TOTAL),
        diff("shop/cart.py", "@@\n", TOTAL).replace("\n", "\r\n"),
        diff("repo/shop/cart.py", "@@ ... @@\n", " # ...\n", TOTAL),
        "--- cart.py.orig\t2025-01-01\n+++ cart.py\t2025-01-02\n@@ -6 +6 @@\n" + TOTAL,
        "*** Begin Patch\n*** Update File: shop/cart.py\n@@\n" + TOTAL + "*** End Patch\n",
        TOTAL,
        diff("shop/cart.py", "@@ -1 +1,2 @@\n import os\n+import re\n", "@@ -6,2 +7,2 @@\n", TOTAL)
        + diff("tests/test_cart.py", "@@ -1 +1 @@ def test_total():\n-    a\n+    b\n")
        + diff("CHANGES.md", "@@ -1 +1 @@\n-a\n+b\n")
        + "--- /dev/null\n+++ b/reproduce.py\n@@ -0,0 +1 @@\n+print(1)\n",
    ],
)
def test_a_hunk_is_found_in_the_source_by_its_text(patch):
    assert patched_places(patch, {"shop/cart.py": SOURCE}) == ["shop/cart.py:Cart.total"]


def test_line_numbers_choose_among_lines_that_are_alike():
    hunk = "@@ -10 +10 @@\n-        items = self.items\n+        items = []\n"
    assert patched_places(diff("cart.py", hunk), {"cart.py": SOURCE}) == ["cart.py:Cart.count"]


@pytest.mark.parametrize(
    ("path", "hunk", "place"),
    [
        ("a.py", "@@ -5,3 +5,3 @@ class Cart:\n     def total(self):\n" + TOTAL, "a.py:Cart.total"),
        ("a.py", "@@ -6,2 +6,2 @@ class Cart:\n" + TOTAL, "a.py"),
        ("a.py", "@@ -6 +6 @@ def f():\n     pass\n \n def g(\n ):\n-    a\n+    b\n", "a.py:g"),
        ("a.py", "@@ -6 +6 @@ def f():\n     pass\n \n-LIMIT = 1\n+LIMIT = 2\n", "a.py"),
        ("a.py", "@@ -6 +6 @@ def f():\n     pass\n+\n+def g():\n+    pass\n", "a.py"),
        ("a.py", "@@ -6 +6 @@ def f():\n-def g(a):\n+def g(a, b):\n", "a.py:g"),
        ("a.py", "@@ -6 +6 @@ def f(self):\n     def g(self):\n-        a\n", "a.py:g"),
        ("a.py", "@@ -6 +6 @@ def f(self):\n         pass\n-    limit = 1\n", "a.py"),
        ("a.js", "@@ -6 +6 @@ function f(a) {\n   if (a) {\n-    b;\n+    c;\n", "a.js:f"),
        ("A.java", "@@ -6 +6 @@ class A {\n   int f(int a) {\n-    b;\n+    c;\n", "A.java:A.f"),
        ("a.go", "@@ -6 +6 @@ func (c *Cart) Total() int {\n-\tb\n+\tc\n", "a.go:Total"),
        ("app.toml", "@@ -1 +1 @@\n-a = 1\n+a = 2\n", "app.toml"),
    ],
)
def test_with_no_source_a_function_is_named_only_if_the_hunk_shows_it(path, hunk, place):
    assert patched_places(diff(path, hunk), {}) == [place]


@pytest.mark.parametrize("patch", ["", "no diff", diff("tests/test_a.py", "@@\n-a\n+b\n"), TOTAL])
def test_a_patch_may_have_no_place(patch):
    assert patched_places(patch, {}) == []


def test_fenced_diffs_are_one_patch():
    first, second = diff("a.py", "@@\n-a\n+b\n"), diff("b.py", "@@\n-a\n+b\n")
    listed = "".join(f"   {line}\n" for line in ["```", *second.splitlines(), "```"])
    reply = f"```python\n-1\n```\nThe fix:\n```diff\n{first}```\n1. And:\n{listed}Done."
    assert fenced_patch(reply) == first + second
    assert fenced_patch("```yaml\n- a\n```") is None
