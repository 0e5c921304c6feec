"""Measure how consistently an LLM diagnoses a crash, and say "uncertain" when it does not."""
