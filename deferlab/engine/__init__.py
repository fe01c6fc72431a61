"""Airflow's components, each a process on one virtual clock.

Airflow's components do not call each other. They share a database, and each acts when it sees a state that
concerns it. The scheduler decides what may run, a worker runs it, and the triggerer waits for the tasks that
have deferred. The engine keeps that division of work, with plain objects in place of the database.

Read in this order:

1. `transitions`: every change of state, and who makes it.
2. `task_instance`: one task in one run, which is what has the state.
3. `scheduler`, with `trigger_rules` and `slots`: when a task may run, and when there is room for it.
4. `worker`: how the end of a task's code becomes its next state.
5. `trigger_table` and `triggerer`: what happens while a task is deferred.
6. `dag_run` and `run_queue`: how runs start and end.
7. `deployment` and `settings`: how the parts are put together, and how long each takes.

Throughout, `ti` is a task instance, as in Airflow's own source, and times are virtual seconds from the start
of the simulation. The subfolders can wait: `schedules` creates the runs, and `execution` has what a task's
process is given.
"""
