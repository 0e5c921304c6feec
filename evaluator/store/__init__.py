"""SQLite rows in and out. It runs no analysis."""
