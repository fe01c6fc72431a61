"""The widget that shows a DAG's tasks and dependencies."""
