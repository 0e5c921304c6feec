"""One file a command: each parses arguments, calls the library and prints."""
