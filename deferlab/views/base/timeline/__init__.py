"""The timeline's drawing, script and style. Both `timeline` and `predict` show it."""
