"""Takes off what logs, terminals and services wrap round a trace."""
