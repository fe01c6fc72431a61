"""`compare`: the same DAGs in poke, reschedule and deferred mode."""
