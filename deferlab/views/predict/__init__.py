"""The widget that asks a question about a run."""
