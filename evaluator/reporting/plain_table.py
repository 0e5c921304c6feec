"""Tables for the terminal."""

import io

from rich import box
from rich.console import Console
from rich.table import Table

from evaluator.reporting.words import WIDTH


def plain_table(table: Table) -> str:
    """Draw a table without colour, so that a terminal and a log show the same."""
    table.box, table.show_edge, table.pad_edge = box.SIMPLE_HEAD, False, False
    table.padding = (0, 1, 0, 0)
    buffer = io.StringIO()
    Console(file=buffer, width=WIDTH, color_system=None, markup=False, emoji=False).print(table)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
