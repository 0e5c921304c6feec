"""One reader for each format in which a runtime prints a crash.

A reader is a module with a `TRIGGER` pattern and `read(lines, row) -> Found | None`, which is tried
on each row that matches the trigger. To keep the scan linear, `read` may look only a bounded
number of lines ahead before it returns None.
"""
