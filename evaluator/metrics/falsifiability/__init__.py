"""Scores a verification step by whether it could show its hypothesis to be wrong."""
