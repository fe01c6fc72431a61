"""Parts of Airflow that DAG files import, and that have no bearing on how tasks wait.

Each module is imported only when a DAG file asks for one of its names.
"""
