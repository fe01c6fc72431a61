"""The simulated world outside Airflow: files, services, people and accidents. Start at `world`."""
