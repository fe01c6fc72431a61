- id: deferlab
  name: deferlab check
  description: Find waiting mistakes in the Airflow DAGs, sensors and triggers that a commit affects.
  entry: deferlab check --changed
  language: python
  types: [python]
  require_serial: true  # DAGs that watch each other must be checked together
