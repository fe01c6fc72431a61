"""The checker's rules, a family to a file. Each file has a ``check(project)`` that yields what it finds."""
