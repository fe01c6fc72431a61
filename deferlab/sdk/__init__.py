"""What an author writes against to make a task wait, under Airflow's own names.

A task can wait in three ways, and they differ in who pays for the wait:

- Poke: the task sleeps between checks. Its process stays alive, and keeps a worker slot.
- Reschedule: the task ends its process between checks. Each check starts a new one.
- Defer: the task ends its process, and a trigger waits for it in the triggerer.

Read in this order:

1. `sensor`: the loop that pokes and reschedules.
2. `operator`: `defer`, and how a task resumes.
3. `trigger`: what waits in place of a deferred task.
4. `exceptions` and `states`: how a task asks for its next state, and which states there are.
5. `task_options`, `backoff` and `dag`: retries, timeouts and limits.
6. `releases`: what differs from one release of Airflow to another.

Nothing here changes a task's state. `deferlab.engine` does that, so read it next.
"""
