"""The widget that steps through the source that a task ran."""
