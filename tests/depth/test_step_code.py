import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.depth.languages import JAVA, JAVASCRIPT, LANGUAGES, PYTHON
from evaluator.depth.step_code import find_code


@pytest.mark.parametrize(
    ("language", "step", "code"),
    [
        (PYTHON, "assert total > 0", "assert total > 0"),
        (PYTHON, "  x = 1\n  print(x)", "x = 1\nprint(x)"),
        (PYTHON, "Try:\n```py\nprint(a)\n```\nthen\n```\nprint(b)\n```", "print(a)\nprint(b)"),
        (PYTHON, "```python\nprint(a)", "print(a)"),
        (PYTHON, "```sh\npython job.py\n```\nafter adding `print(a)`", "print(a)"),
        (PYTHON, "Before `return total`, add `print(total)`.", "print(total)"),
        (
            PYTHON,
            "Add print(len(rows), ')') above line 9 (it should be 0).",
            "print(len(rows), ')')",
        ),
        (PYTHON, "print(total) should show 0, not None.", "print(total)"),
        (PYTHON, "在第9行前加上 `print(total)`。", "print(total)"),
        (PYTHON, "In `job.py`, see whether `len(rows) == 0`.", "print(repr((len(rows) == 0)))"),
        (PYTHON, "row is None", "print(repr((row is None)))"),
        (PYTHON, "if not rows: raise ValueError('none')", "if not rows: assert False"),
        (PYTHON, "print('```')", "print('```')"),
        (JAVASCRIPT, "console.log(`got ${id}`)", "console.log(`got ${id}`)"),
        (PYTHON, "assert rows before the loop", "assert rows"),
        (JAVASCRIPT, "Add `console.log(id)`", "console.log(id)"),
        (JAVASCRIPT, "```js\nconsole.log(id)\n```", "console.log(id)"),
        (JAVASCRIPT, "typeof account", ";console.log((typeof account));"),
        (JAVASCRIPT, "import assert from 'assert';\nassert(ok);", "\nassert(ok);"),
        (JAVA, "assert stops != null", "assert stops != null;"),
        (JAVA, "stops.isEmpty()", "System.out.println(stops.isEmpty());"),
    ],
)
def test_code_is_found(language, step, code):
    found = find_code(step, language)
    assert (found.text, found.well_formed) == (code, True)


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.name)
@pytest.mark.parametrize(
    "step",
    [
        "",
        "Check the input.",
        "total is wrong",
        "Check total",
        "assert that the total is positive",
        "TypeError",
        "cart.js:14",
        "Look at `totalFor` in `cart.js`.",
        "node --version",
        "python -c 'print(1)'",
        "```bash\necho $SMTP_HOST\n```",
        "检查输入是否为空",
    ],
)
def test_prose_and_shell_commands_are_not_code(language, step):
    assert find_code(step, language) is None


@pytest.mark.parametrize("step", ["print(total", "assert total ==", "```python\nif x\n```"])
def test_broken_code_is_told_from_prose(step):
    assert not find_code(step, PYTHON).well_formed


def test_only_an_await_outside_the_steps_own_functions_makes_it_wait():
    assert find_code("console.log(await account)", JAVASCRIPT).awaits
    assert not find_code("(async () => { await account; })()", JAVASCRIPT).awaits


@given(
    st.lists(st.sampled_from([*"`()\n;x =é\ud800", "```", "print(", "raise ", "throw "])),
    st.sampled_from(LANGUAGES),
)
def test_any_text_is_code_or_not(pieces, language):
    found = find_code("".join(pieces), language)
    assert found is None or found.text.strip()
