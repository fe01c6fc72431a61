"""Give each process its own copy of the user's data, as a real process has. Start at `memory`."""
