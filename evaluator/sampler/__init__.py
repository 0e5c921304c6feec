"""The sweep: its plan, its budget and the dispatch of its requests."""
