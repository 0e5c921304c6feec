"""Each module has one click command, `command`. Its help starts with its line in `COMMANDS`."""
