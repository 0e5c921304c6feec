"""Each module offers one click command, named `command`."""
