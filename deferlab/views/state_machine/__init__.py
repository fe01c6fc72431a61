"""The widget that shows the task states and their transitions."""
