"""The rest of what a DAG file uses: arguments, groups, dependencies, templates and Variables."""
