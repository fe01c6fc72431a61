"""Assets: their events, the runs that those start, what tasks see of them, and their watchers."""
