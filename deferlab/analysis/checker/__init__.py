"""`check`: its rules, and the tools with which they read and run the user's code. Start at `check`."""
