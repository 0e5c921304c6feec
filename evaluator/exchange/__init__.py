"""Answers and labels as files: import, export and label sheets."""
