"""Every change that deferlab makes to Python itself. `machine.patching` puts in those of a simulation.

Each replacement asks who is calling, so code outside the simulation, such as a kernel's own threads, still
gets the real thing.
"""
