"""Dynamic task mapping, as the scheduler and the workers carry it out."""
