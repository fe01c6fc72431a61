"""The widget that shows a verdict, with buttons for the hints and the solution."""
