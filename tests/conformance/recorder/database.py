"""Airflow's database, with an audit table that catches every change of a task's state."""

import psycopg2

AUDIT = """
CREATE TABLE recorder_audit (n bigserial PRIMARY KEY, at timestamptz, run_id text, task_id text,
  map_index int, try_number int, state text, operation text);
CREATE FUNCTION recorder_note() RETURNS trigger AS $$
DECLARE r jsonb := to_jsonb(NEW);
BEGIN
  IF TG_OP = 'UPDATE' AND OLD.state IS NOT DISTINCT FROM NEW.state THEN RETURN NEW; END IF;
  INSERT INTO recorder_audit (at, run_id, task_id, map_index, try_number, state, operation)
  VALUES (clock_timestamp(), NEW.run_id, NEW.task_id, COALESCE(r->>'map_index', r->>'region_index')::int,
          NEW.try_number, COALESCE(NEW.state, 'none'), TG_OP);
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER recorder_note AFTER INSERT OR UPDATE ON task_instance
  FOR EACH ROW EXECUTE FUNCTION recorder_note();
"""


class Database:
    def __init__(self, url):
        connection = psycopg2.connect(url)
        connection.autocommit = True
        self.cursor = connection.cursor()

    def start_audit(self):
        self.cursor.execute(AUDIT)

    def rows(self, query, *args):
        self.cursor.execute(query, args)
        return self.cursor.fetchall()

    def value(self, query, *args):
        rows = self.rows(query, *args)
        return rows[0][0] if rows else None

    def run_state(self, run_id):
        return self.value("SELECT state FROM dag_run WHERE run_id = %s", run_id)

    def runs_since(self, run_id, dag_id):
        """The ids of a DAG's runs that were created after that run, oldest first."""
        query = (
            "SELECT run_id FROM dag_run WHERE dag_id = %s AND id > (SELECT id FROM dag_run WHERE run_id = %s)"
        )
        return [found for (found,) in self.rows(f"{query} ORDER BY id", dag_id, run_id)]

    def has_unfinished_runs(self, dag_ids):
        query = "SELECT true FROM dag_run WHERE dag_id = ANY(%s) AND state IN ('queued', 'running')"
        return bool(dag_ids and self.value(query, dag_ids))
