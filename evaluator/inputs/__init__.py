"""A user's files: bytes to text, text to rows, and the limits on their size."""
