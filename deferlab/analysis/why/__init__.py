"""`why`: the reason that a task is in its state. Start at `explanation`."""
