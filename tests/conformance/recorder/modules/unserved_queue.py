"""LocalExecutor, with a queue that no worker listens to, as can happen with Celery."""

from airflow.executors.local_executor import LocalExecutor

QUEUE = "unserved"


class Executor(LocalExecutor):
    def _process_workloads(self, workloads):  # Airflow 3
        served = []
        for workload in workloads:
            if getattr(getattr(workload, "ti", None), "queue", None) == QUEUE:
                del self.executor_queues[workload.type][self.get_workload_key(workload)]
            else:
                served.append(workload)
        super()._process_workloads(served)

    def execute_async(self, key, command, queue=None, executor_config=None):  # Airflow 2
        if queue != QUEUE:
            super().execute_async(key, command, queue, executor_config)

    def revoke_task(self, *, ti):
        """Without this, Airflow 2 leaves a stuck task alone."""
        self.running.discard(ti.key)
