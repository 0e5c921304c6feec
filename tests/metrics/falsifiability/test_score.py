import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.text_accuracy import step_cases
from evaluator.answers.index import SampleIndex
from evaluator.crashes.sample import Sample
from evaluator.metrics.falsifiability import observation as levels
from evaluator.metrics.falsifiability.observation import (
    CANNOT_FAIL,
    ECHO,
    FIX,
    NO_ACTION,
    NOT_TIED,
    QUOTED,
    UNOBSERVED,
    VAGUE,
)
from evaluator.metrics.falsifiability.score import LONGEST_STEP, score_step

SOURCE = """\
// The value was queried with grep.
const config = require("config.yaml"), url = process.env.DB_URL;
function totalFor(cart, user, x) {
  setLimit(cart.length);
  console.log(data.sku, user.value, x.error);
}
"""
TRACE = "TypeError: undefined\n    at totalFor (cart.js:14:5)\n    at main (app.js:212:9)"
INDEX = SampleIndex(Sample(id="cart", trace=TRACE, sources={"cart.js": SOURCE + "\n" * 10}))
NAMES = INDEX.identifiers


def score(step, index=INDEX):
    return score_step(step, index.identifiers, index.units, index.lines)


def observes(name):
    return levels.StepScore(2 / 3, f"observes {name}")


def asserts(name):
    return levels.StepScore(1, f"asserts on {name}")


def refutes(name):
    return levels.StepScore(1, f"observes {name}, and says which result refutes the hypothesis")


CODE = {
    "print(cart)": observes("cart"),
    "print(x)": observes("x"),
    'print(f"{cart}")': observes("cart"),
    "console.log(`in ${cart}`)": observes("cart"),
    "console.log(cart as Cart)": observes("cart"),
    'System.out.println("n" + cart);': observes("cart"),
    "int n = cart.size(); logger.debug(n)": observes("cart"),
    'println!("{}", cart)': observes("cart"),
    ">>> print(cart)": observes("cart"),
    "  n = cart\n  print(n)": observes("cart"),
    "(Pdb) p data": observes("data"),
    'print("user")': NOT_TIED,
    "print(type('cart'))": NOT_TIED,
    "print(basket)": NOT_TIED,
    "print(TypeError, console)": NOT_TIED,
    "print(1, sku=2)": NOT_TIED,
    "print(1, end=sku)": observes("sku"),
    "print(basket.sku)": observes("sku"),
    "print(basket.data)": NOT_TIED,
    "print(data.size)": observes("data"),
    "print(self.data)": observes("data"),
    "console.log(this.data)": observes("data"),
    'print(os.environ["DB_URL"])': observes("DB_URL"),
    'print(os.getenv("DB_URL"))': observes("DB_URL"),
    'print(shout("no sku here"))': NOT_TIED,
    'print("sku", len([]))': NOT_TIED,
    "for key in data:\n    print(key)": observes("data"),
    "const n = cart; console.log(n)": observes("cart"),
    "_, n = totalFor()\nprint(n)": observes("totalFor"),
    "for i, n in enumerate(cart):\n    print(n)": observes("cart"),
    "const { n } = cart; console.log(n)": observes("cart"),
    "const [m, n] = cart; console.log(n)": observes("cart"),
    "cart, sku = 1, 2\nassert cart < sku": NOT_TIED,
    "cart.forEach(n => console.log(n))": observes("cart"),
    "cart.forEach(function (n, i) { console.log(n) })": observes("cart"),
    "cart.forEach(n -> System.out.println(n));": observes("cart"),
    "cart.forEach(n => console.log('here'))": NOT_TIED,
    "basket.forEach(sku => console.log(sku))": observes("sku"),
    "totalFor(cart).then(console.log)": observes("totalFor"),
    "cart.forEach(System.out::println);": observes("cart"),
    "basket.forEach(console.log)": NOT_TIED,
    "cart.attach(app.logger)": UNOBSERVED,
    "let cart; console.log(cart)": observes("cart"),
    "x = 5\nassert x == 5": NOT_TIED,
    "typeof cart": observes("cart"),
    "cart === undefined": observes("cart"),
    "cart instanceof Map;": observes("cart"),
    "'sku' in basket": observes("sku"),
    "data.keys()": observes("data"),
    "totalFor([])": observes("totalFor"),
    "totalFor(undefined);": observes("totalFor"),
    "totalFor(items=[])": observes("totalFor"),
    "n = []\nshop.api.totalFor(n)": observes("totalFor"),
    "await totalFor({})": observes("totalFor"),
    "totalFor({}).catch(report);": observes("totalFor"),
    "totalFor(cart)": UNOBSERVED,
    "totalFor()": UNOBSERVED,
    "setLimit(5)": UNOBSERVED,
    "compute(5)": UNOBSERVED,
    "n = totalFor([])": UNOBSERVED,
    "cart + 1;": UNOBSERVED,
    "return cart.sku": UNOBSERVED,
    "if not cart: print('empty')": observes("cart"),
    "if (!cart) throw new Error('empty');": asserts("cart"),
    "if not cart: raise ValueError": asserts("cart"),
    "if (true) throw new Error(cart);": CANNOT_FAIL,
    "if (!cart) { cart = make(); }": FIX,
    "if (!cart) { console.log('empty'); return; }": FIX,
    "if (!cart) { console.log('empty'); continue; }": FIX,
    "# print(cart)": NO_ACTION,
}

ASSERTIONS = {
    "assert cart": asserts("cart"),
    "assert basket, cart": NOT_TIED,
    'assert cart != null : "empty";': asserts("cart"),
    "assertEquals(0, cart.size());": asserts("cart"),
    "expect(cart).toBe(null)": asserts("cart"),
    "expect(cart).toBe(basket)": asserts("cart"),
    'assert("sku" in basket)': asserts("sku"),
    "assert.ok(`${cart}`)": asserts("cart"),
    "assert.ok(basket, `${cart}`)": NOT_TIED,
    "assert.equal(basket, `${cart}`)": asserts("cart"),
    "console.assert(basket, `${cart}`)": NOT_TIED,
    'assertTrue("empty", true);': CANNOT_FAIL,
    "print(1)\nwith pytest.raises(KeyError):\n    totalFor(0)\ncart = 1": asserts("totalFor"),
    "with self.assertRaises(KeyError):\n    totalFor(0)": asserts("totalFor"),
    "n = cart\nwith pytest.raises(KeyError):\n    compute(0)": NOT_TIED,
    "n = cart\nself.assertRaises(KeyError, compute)": NOT_TIED,
    "assert True": CANNOT_FAIL,
    "assert (x == x)": CANNOT_FAIL,
    "assert cart is cart": CANNOT_FAIL,
    "assert cart or True": CANNOT_FAIL,
    "assert cart or not cart": CANNOT_FAIL,
    "assert cart is None or cart is not None": CANNOT_FAIL,
    "assert cart == 1 or cart != 1": CANNOT_FAIL,
    "assert cart != 1 or cart == 1": CANNOT_FAIL,
    "assert cart == 1 or cart == 2": asserts("cart"),
    "assert cart != cart": asserts("cart"),
    "assert len(cart) >= 0": CANNOT_FAIL,
    "assert len(cart) > 0": asserts("cart"),
    "assert isinstance(cart, object)": CANNOT_FAIL,
    "assert cart.equals(cart);": CANNOT_FAIL,
    "assertEquals(cart.size(), cart.size( ));": CANNOT_FAIL,
    "expect(cart).toEqual(cart);": CANNOT_FAIL,
    "n = 1; expect(cart).toEqual(cart); n = 2": CANNOT_FAIL,
}

SHELL = {
    "echo $DB_URL": observes("DB_URL"),
    'printf "%s" "$data"': observes("data"),
    "echo DB_URL": NOT_TIED,
    "echo $HOME": NOT_TIED,
    "$ env | grep DB_URL": observes("DB_URL"),
    "grep nothing /etc/hosts": NOT_TIED,
    "ripgrep -n totalFor": observes("totalFor"),
    "./inspect.sh DB_URL": observes("DB_URL"),
    "cat /srv/app/cart.js": observes("srv/app/cart.js"),
    "cat config.yaml": observes("config.yaml"),
    "cat basket.js": NOT_TIED,
    "ls cart/old": observes("cart/old"),
    "node --version": UNOBSERVED,
    "node cart.js": UNOBSERVED,
    "node --inspect cart.js": observes("cart.js"),
    "DB_URL=x node app.js": observes("DB_URL"),
    "python -c 'assert cart'": asserts("cart"),
    'node -e "console.log(\\"cart\\")"': NOT_TIED,
    'python -c "print(os.getenv(\\"DB_URL\\"))"': observes("DB_URL"),
    "npm install cart": FIX,
    "export DB_URL=x": FIX,
    "rm cart.js": FIX,
    'test -n "$DB_URL"': asserts("DB_URL"),
    '[ -n "$DB_URL" ]': asserts("DB_URL"),
    "grep -q sku notes": asserts("sku"),
    "ls -q sku": observes("sku"),
    '[ "$DB_URL" = "$DB_URL" ]': CANNOT_FAIL,
    "test that it works correctly with totalFor": VAGUE,
}

PROSE = {
    "": NO_ACTION,
    "The cart is empty.": NO_ACTION,
    "The code does not check sku.": NO_ACTION,
    "Logging is missing in totalFor.": NO_ACTION,
    "Calling totalFor throws.": NO_ACTION,
    "at totalFor (cart.js:14:5)": NO_ACTION,
    "maybe the Node version": NO_ACTION,
    "If cart is empty, that is probably the issue.": NO_ACTION,
    "Code that would confirm or refute the hypothesis": ECHO,
    "Run code that prints cart to test the hypothesis": observes("cart"),
    "Log cart.": observes("cart"),
    "First, carefully inspect cart.sku": observes("cart.sku"),
    "Try logging cart.": observes("cart"),
    "Try examining cart.": observes("cart"),
    "Printing cart will help.": observes("cart"),
    "Print data before the call.": observes("data"),
    "Check `data`.": observes("data"),
    "Check data.size": observes("data.size"),
    "Check basket.sku": observes("basket.sku"),
    "Check basket.data": NOT_TIED,
    "Check the data.": NOT_TIED,
    "Check x and y.": observes("x"),
    "Check what was queried.": NOT_TIED,
    "Print The value of the error.": NOT_TIED,
    "Print basket.": NOT_TIED,
    "Add a breakpoint on line 14.": observes("line 14"),
    "Set a breakpoint on line 14 of cart.js.": observes("line 14 of cart.js"),
    "Set a breakpoint on line 14 of basket.js.": NOT_TIED,
    "Put a console.log on line 14, and check it.": observes("line 14"),
    "Check totalFor for bugs.": VAGUE,
    "Review totalFor.": VAGUE,
    "Open cart.js to see what it holds.": observes("cart.js"),
    "Add a null check for cart.": FIX,
    "Add a guard for cart and log the error.": FIX,
    "Check cart before using it.": FIX,
    "Log cart and add a guard.": observes("cart"),
    "Set DB_URL and rerun to see what happens.": observes("DB_URL"),
    "Set DB_URL and rerun; it should pass.": refutes("DB_URL"),
    "Set DB_URL; if it still fails, look elsewhere.": refutes("DB_URL"),
    "Log cart; it should be empty.": refutes("cart"),
    "Log cart; if it is empty, that is the cause.": refutes("cart"),
    "If cart has items, I was mistaken.": refutes("cart"),
    "Log something; if it is fine, the hypothesis is wrong.": NOT_TIED,
    "Swap cart and rerun. Should the error persist, this diagnosis is wrong.": refutes("cart"),
    "Log cart. An empty one means I'm mistaken.": refutes("cart"),
    "If cart has items, it is not the real cause.": refutes("cart"),
    "If cart is a string then the type is wrong.": NO_ACTION,
    "If cart is not the expected type, convert it.": FIX,
    "Log cart to check if it is the cause.": observes("cart"),
    "It would be worth logging cart.": observes("cart"),
    "Log cart. This will show you what is going on.": observes("cart"),
    "Log cart; you should see why.": observes("cart"),
    "Log cart; you should see two items.": refutes("cart"),
    "应该检查 cart 的类型": observes("cart"),
    "打印 cart，应该能找到原因": observes("cart"),
    "打印 cart，应该能看到空数组": refutes("cart"),
    "Assert that cart is empty.": asserts("cart"),
    "可能是版本问题": NO_ACTION,
    "代码没有检查 cart": NO_ACTION,
    "调用 totalFor 时出错": NO_ACTION,
    "检查一下日志": NOT_TIED,
    "添加对 cart 的检查": FIX,
    "打印data": observes("data"),
    "在第14行打断点": observes("第14行"),
    "打印 cart，如果不为空则假设不成立": refutes("cart"),
    "断言 cart 为空": asserts("cart"),
}

MIXTURES = {
    "Run this:\n```js\nconsole.log(cart)\n```": observes("cart"),
    "```\nprint(cart)\n```\nExpected: None": refutes("cart"),
    "```text\nLog cart.\n```": observes("cart"),
    "```python\nassert cart": asserts("cart"),
    "```\nprint('cart')\n```": NOT_TIED,
    "First this:\nassert cart": asserts("cart"),
    "print(1)\nThen log cart.": observes("cart"),
    "Some context\nLog cart": observes("cart"),
    "Add console.log(data) at the top": observes("data"),
    "Run `print('cart')` there.": NOT_TIED,
    "Run `assert cart == cart`.": CANNOT_FAIL,
    "Put assert data before the loop": asserts("data"),
    "Log what `totalFor(cart)` gives.": observes("totalFor"),
    "run `print(cart)`": observes("cart"),
    "Log totalFor()": observes("totalFor"),
    "Check: cart.sku == 1": observes("cart.sku"),
    "List n = cart.all(); assertTrue(n.isEmpty());": asserts("cart"),
    "static totalFor(String, List<String>) {": NO_ACTION,
    "print(cart)  # Output: []": refutes("cart"),
    "print(cart)  # should be empty": refutes("cart"),
}

ANY_VERB = {
    f"{verb} cart.sku{where} before the lookup.": observes("cart.sku")
    for verb in ("Write", "Emit", "Jot down", "Peek at", "Tally", "Have the loop report")
    for where in ("", " to stderr")
}

NOT_ORDERS = dict.fromkeys(
    (
        "Unknown sku in totalFor.",
        "Lookup of cart.sku returns undefined.",
        "Do not print cart.",
        "The report mentions `totalFor(cart)`.",
        'File "cart.js", line 14, in totalFor',
        "int totalFor(Cart cart) { return",
        "print(totalFor([",
    ),
    NO_ACTION,
)

PLACES = {
    "Look at line 999. It should be fine.": NOT_TIED,
    "Look at line 14. It should be fine.": VAGUE,
    "Check line 5. It should pass.": VAGUE,
    "Check line 5. It should be null.": VAGUE,
    "Check line 5. It should return 0.": VAGUE,
    "Look at cart.js. It should exist.": VAGUE,
    "Eyeball totalFor. It should succeed.": VAGUE,
    "Review totalFor; line 5 will fail.": VAGUE,
    "Inspect line 5. If it fails, the hypothesis is confirmed.": VAGUE,
    "Have a look. Line 5 should be reached.": NO_ACTION,
    "If line 5 passes, I am wrong.": NOT_TIED,
    "检查第5行，应该通过。": VAGUE,
    "Check line 5. cart.sku should be null.": refutes("cart.sku"),
    "Execute totalFor. It should throw.": refutes("totalFor"),
    "Check totalFor with an empty cart. It should throw.": refutes("cart"),
    "Check totalFor. Nothing can refute me.": VAGUE,
    "Check totalFor. It should return 0.": refutes("totalFor"),
    "Break at app.js:212.": observes("app.js:212"),
    "Break at app.js:14.": NOT_TIED,
    "Break at cart.js:212.": NOT_TIED,
    "Break at line 5 of app.js.": NOT_TIED,
    "Pause in totalFor at line 999.": NOT_TIED,
    "在第999行打断点": NOT_TIED,
    "Print couponCode in totalFor.": NOT_TIED,
    "Check the logs. totalFor is broken.": NOT_TIED,
    "Print `warehouse` at line 5.": NOT_TIED,
    "Print cart.sku at line 5.": observes("cart.sku"),
    "print(queried)": NOT_TIED,
}

EMPTY_PREDICTIONS = {
    f"Log cart. {prediction}": observes("cart")
    for prediction in (
        "It should be fine.",
        "It should look sensible.",
        "It should pass.",
        "There should be no error.",
        "It should succeed.",
        "It will be null or not.",
        "Nothing can refute me.",
        "This could refute the hypothesis.",
        "If it looks odd, that is the cause.",
        "If it is null I am right, and if not I am still right.",
        "couponCode should be null.",
        "应该没问题。",
    )
}

RULES = CODE | ASSERTIONS | SHELL | PROSE | MIXTURES
RULES |= ANY_VERB | NOT_ORDERS | PLACES | EMPTY_PREDICTIONS


@pytest.mark.parametrize(("step", "expected"), RULES.items(), ids=range(len(RULES)))
def test_each_rule_gives_its_level_and_its_reason(step, expected):
    result = score(step)
    assert (result.score, result.reason) == (expected.score, expected.reason)


@pytest.mark.parametrize("step", ["print(cart)", "14| print(cart)", "```py\nprint(cart)\n\n```"])
def test_a_quoted_source_line_is_no_check_even_if_it_prints(step):
    assert score_step(step, NAMES, frozenset({"print(cart)"})).reason == QUOTED.reason


def test_quoting_lowers_only_a_step_that_adds_nothing():
    units = frozenset({"print(cart)", "TypeError"})
    assert score_step("print(cart)\nprint(sku)", NAMES, units).score == 2 / 3
    assert score_step("TypeError", NAMES, units).score == 0


def test_with_no_sources_a_name_that_the_trace_lacks_is_not_called_invented():
    index = SampleIndex(Sample(id="trace", trace=TRACE))
    assert score("Print couponCode in totalFor.", index).reason == "observes totalFor"
    assert score("Print couponCode.", index).reason == levels.NOT_IN_TRACE.reason


def test_only_the_start_of_a_very_long_step_is_read():
    assert score_step("Hm. " * LONGEST_STEP + "Log cart.", NAMES).score == 0


@given(st.lists(st.sampled_from(list(RULES)) | st.text(max_size=8), max_size=4).map(" ".join))
def test_any_text_gets_a_level_and_nothing_is_strong_without_the_crash(step):
    assert score(step).score in (0, 1 / 3, 2 / 3, 1)
    assert score_step(step, frozenset()).score < 0.5


def test_held_out_steps_are_sorted_weak_from_strong_90_percent_right():
    right = [
        (score(step, index).score < 0.5) == (level < 2)
        for step, index, level in step_cases("held_out")
    ]
    assert len(right) >= 200
    assert sum(right) >= 0.9 * len(right)
