"""Dynamic task mapping, as an author writes it: `partial`, `expand` and mapped task groups."""
