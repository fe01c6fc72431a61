"""Libraries that do their I/O in C, where neither the simulated disk nor an audit event sees it."""
