"""`backend` for CPython with threads: greenlet, a helper thread and time-machine."""
