"""How the answers to one sample differ from repeat to repeat."""

from collections.abc import Mapping, Sequence

from plotly.graph_objects import Figure

from evaluator.answers.answer import Answer
from evaluator.metrics.entropy import running_entropy
from evaluator.metrics.jaccard import evidence_by_repeat, overlap
from evaluator.reporting.charts.frame import (
    BAD,
    GOOD,
    GREY,
    Palette,
    faded,
    figure,
    hover,
    shortened,
    wide_figure,
)
from evaluator.reporting.sample import CitedLine
from evaluator.reporting.words import number

_MOST_NUMBERED = 12


def running_entropy_chart(answers: Mapping[str, Sequence[Answer]], palette: Palette) -> Figure:
    """A line for each setup."""
    traces, top = [], 1.0
    for position, (name, given) in enumerate(answers.items()):
        # A slight offset, or equal lines would hide each other.
        offset = 0.4 * ((position + 0.5) / len(answers) - 0.5)
        style = palette.setups[name]
        bits = running_entropy([answer.category if answer.valid else None for answer in given])
        top = max([top, *filter(None, bits)])
        traces.append(
            {
                "x": [count + offset for count in range(1, len(bits) + 1)],
                "y": bits,
                "mode": "lines+markers",
                "line": {"color": style.colour, "dash": style.dash, "width": 2},
                "marker": {"symbol": style.symbol, "size": 7},
                "hovertext": [hover(name, f"{number(value)} bits") for value in bits],
            }
        )
    longest = max(map(len, answers.values()))
    return figure(
        traces,
        min(200 + 16 * len(answers), 360),
        xaxis={"title": {"text": "Answers so far"}, "dtick": longest // 12 + 1, "showgrid": False},
        yaxis={"title": {"text": "Bits"}, "range": [-0.06 * top, 1.08 * top]},
    )


def citation_chart(lines: Sequence[CitedLine], repeats: Sequence[int]) -> Figure:
    """A dot where an answer cites a line, and a cross where its quote is not in the sample."""
    marks = [(row, line, repeat) for row, line in enumerate(lines) for repeat in line.repeats]
    dots = {
        "x": [repeats.index(repeat) for _, _, repeat in marks],
        "y": [row for row, _, _ in marks],
        "mode": "markers",
        "marker": {
            "size": 12 if len(repeats) <= 20 else 6,
            "color": [
                GOOD if line.place else BAD if line.checked else GREY for _, line, _ in marks
            ],
            "symbol": ["circle" if line.place or not line.checked else "x" for _, line, _ in marks],
        },
        "hovertext": [
            hover(f"Answer {repeat}", line.place or _absence(line).capitalize(), line.text)
            for _, line, repeat in marks
        ],
    }
    return wide_figure(
        [dots],
        [f"{_place(line)} · {shortened(' '.join(line.text.split()), 42)}" for line in lines],
        min(len(repeats), 21) * 20,
        (4, 52),
        yaxis={"showgrid": True},
        xaxis=_answer_axis(repeats) | {"title": {"text": "Answer"}},
    )


def _place(line: CitedLine) -> str:
    return shortened(line.place.rpartition("/")[2], 20) if line.place else _absence(line)


def _absence(line: CitedLine) -> str:
    return "not found" if line.checked else "not checked"


def _answer_axis(repeats: Sequence[int]) -> dict[str, object]:
    every = len(repeats) // 21 + 1
    return {
        "tickvals": list(range(len(repeats)))[::every],
        "ticktext": [str(repeat) for repeat in repeats][::every],
        "range": [-0.5, len(repeats) - 0.5],
        "tickangle": 0,
        "showgrid": False,
    }


def overlap_chart(answers: Sequence[Answer]) -> Figure:
    """The evidence overlap of each pair of valid answers."""
    cited = evidence_by_repeat(answers)
    repeats = list(cited)
    grid = [[None if a == b else overlap(cited[a], cited[b]) for b in cited] for a in cited]
    squares = {
        "type": "heatmap",
        "z": grid,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [(0, faded(GOOD, 0.05)), (1, faded(GOOD, 0.7))],
        "xgap": 2,
        "ygap": 2,
        "showscale": False,
        "hoverongaps": False,
        "hovertext": [
            [f"Answers {a} and {b}: {number(value)}" for b, value in zip(cited, row, strict=True)]
            for a, row in zip(cited, grid, strict=True)
        ],
    }
    pairs = [(x, y, v) for y, row in enumerate(grid) for x, v in enumerate(row) if v is not None]
    figures = {
        "x": [x for x, _, _ in pairs],
        "y": [y for _, y, _ in pairs],
        "mode": "text",
        "text": [number(value) for _, _, value in pairs],
        "textfont": {"size": 11},
    }
    axis = _answer_axis(repeats) | {"title": {"text": "Answer"}}
    return figure(
        [squares, figures] if len(repeats) <= _MOST_NUMBERED else [squares],
        min(len(repeats), _MOST_NUMBERED) * 28 + 60,
        xaxis=axis,
        yaxis=axis | {"range": [len(repeats) - 0.5, -0.5]},
    )
