"""Record the lines that one task runs, for the stepper."""
