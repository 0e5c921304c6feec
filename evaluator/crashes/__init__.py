"""Finds the crashes in a text, parses their traces, and turns them into samples."""
