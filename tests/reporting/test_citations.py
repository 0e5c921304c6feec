from evaluator.answers.answer import Answer, Citation
from evaluator.answers.index import SampleIndex
from evaluator.crashes.sample import Sample
from evaluator.reporting.charts.repeats import citation_chart
from evaluator.reporting.sample import cited_lines


def test_code_that_could_not_be_checked_is_drawn_apart_from_an_invented_quote():
    index = SampleIndex(Sample(id="s", trace="KeyError: 'sku'"))
    unchecked = Citation("price = prices[sku]", units=("price = prices[sku]",), checked=False)
    answers = [
        Answer(1, evidence=(Citation("invented"), unchecked, index.ground("KeyError: 'sku'"))),
        Answer(2, evidence=(unchecked,)),
    ]
    lines = cited_lines(index, answers)
    assert [(line.text, line.repeats) for line in lines] == [
        ("price = prices[sku]", (1, 2)),
        ("KeyError: 'sku'", (1,)),
        ("invented", (1,)),
    ]
    [dots] = citation_chart(lines, [1, 2]).data
    assert dots.marker.symbol == ("circle", "circle", "circle", "x")
    assert len(set(dots.marker.color)) == 3
    assert "Not checked" in dots.hovertext[0]
