"""Builds read answers directly, for tests of the pure metrics."""

from evaluator.answers.answer import Answer, Citation, InvalidReason


def cites(*quotes):
    """A quote that begins with ? is not in the sample."""
    return tuple(
        Citation(quote) if quote.startswith("?") else Citation(quote, quote, (quote,))
        for quote in quotes
    )


def cell(*specs):
    """One answer for each dict of fields. None is an invalid answer."""
    return [
        Answer(repeat, InvalidReason.UNPARSABLE) if spec is None else Answer(repeat, **spec)
        for repeat, spec in enumerate(specs, start=1)
    ]
