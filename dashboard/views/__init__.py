"""One module for each page, whose `show` draws it, and one for each large part of a page."""
