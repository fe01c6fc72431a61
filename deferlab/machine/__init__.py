"""A simulated computer for ordinary Python code: one virtual clock, many processes and a disk.

It imports nothing of the Airflow model. Start reading at `clock`, then `runner`.
"""
