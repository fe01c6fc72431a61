"""The widget that shows how a sensor's waits grow."""
