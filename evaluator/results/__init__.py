"""From stored replies to summaries and comparisons, and their cache."""
