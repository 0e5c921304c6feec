import re

import pytest

from evaluator.answers.answer import Answer, Citation
from evaluator.reporting.marked_text import marked_hypothesis


def html(text, *evidence):
    return str(marked_hypothesis(Answer(1, hypothesis=text, evidence=evidence)))


def marked(page, kind):
    return "".join(re.findall(rf'<mark class="[^"]*{kind}[^"]*">([^<]*)', page))


def test_the_cause_is_marked_across_emphasis_code_and_wrapped_lines():
    page = html(
        "# Test\n\nThe test adds an item.\n\n# Root cause\n\nIt fails because **the `sku`** is\n"
        "never checked.\n\n# Fix\n\nAdd a guard."
    )
    assert marked(page, "dg-cause").replace("is", "is ", 1).split() == [
        *("It", "fails", "because", "the", "sku", "is", "never", "checked.")
    ]


def test_a_quote_is_marked_once_and_by_what_is_known_of_it():
    page = html(
        "The total of subtotal is in `total`.\n\n```\n3 : a  <  b\nmade_up()\n```",
        Citation("total", units=("total",), checked=False),
        Citation("a < b", "a < b", ("a<b",)),
        Citation("made_up()"),
    )
    assert marked(page, "dg-unchecked") == "total"
    assert re.search(r'<code><mark class="[^"]*dg-unchecked', page)
    assert marked(page, "dg-found") == "a  &lt;  b"
    assert marked(page, "dg-mismatch") == "made_up()"


@pytest.mark.parametrize(
    "text",
    [
        "[link](javascript:alert(1)) ![image](/x.png) <http://localhost/>",
        "<script>alert(1)</script> List<T> &amp; C:\\new\\_dir",
        "[name]: /reference",
        "__init__ calls _helper_",
    ],
)
def test_what_could_act_or_be_lost_stays_text(text):
    page = re.sub(r"</?(p|mark)\b[^>]*>", "", html(text)).strip()
    assert page == text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def test_a_fences_language_is_not_written_and_a_wrapping_fence_is_opened():
    assert html('```"><img src=x>\ncode\n```') == "<pre>code\n</pre>"
    assert "<h6>" in html("```markdown\n# Cause\n\nA typo.\n```")
