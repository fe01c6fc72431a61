"""`check`: its rules, and the means by which they read and run the user's code."""
