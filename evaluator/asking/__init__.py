"""Sends requests within a budget: reserve, send, retry and bill."""
