"""The SQLite database, and the files that go in and out of it."""
