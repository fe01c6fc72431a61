"""The widget that shows tasks moving between Airflow's components."""
