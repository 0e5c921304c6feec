"""A project with one bug and one failing test, and patches for it."""

import difflib
import sys

CART = 'def total(cart):\n    return cart["price"]\n'
CHECK = "import cart\nassert cart.total({}) == 0\n"
FILES = {"src/cart.py": CART, "tests/check.py": CHECK}
RUN = f"{sys.executable} {{tests}}"
TRACE = """Traceback (most recent call last):
  File "tests/check.py", line 2, in <module>
    assert cart.total({}) == 0
  File "src/cart.py", line 2, in total
    return cart["price"]
KeyError: 'price'
"""


def diff(path, old, new):
    sides = (f"a/{path}" if old else "/dev/null", f"b/{path}")
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), *sides))


def cart_patch(body):
    return diff("src/cart.py", CART, f"def total(cart):\n    {body}\n")


FIX = cart_patch('return cart.get("price", 0)')
WRONG = cart_patch("return 1")
