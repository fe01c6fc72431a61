"""The widget that compares poke, reschedule and deferred mode."""
