"""The manual's pages, and the blocks in them."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = [
    CHECKOUT / "README.md",
    CHECKOUT / "results/README.md",
    CHECKOUT / "samples/README.md",
    *sorted((CHECKOUT / "docs").glob("*.md")),
]


def blocks(text):
    """Each fenced block's language and content."""
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
