"""When DAG runs are created, and the priority of their tasks."""
