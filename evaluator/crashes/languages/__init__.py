"""One reader for each way in which a runtime prints a crash."""
