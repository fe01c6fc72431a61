"""Read a deployment's settings from airflow.cfg and the environment, as Airflow does."""
