"""Diagnosis or story: sandboxed verification steps and rubrics."""
