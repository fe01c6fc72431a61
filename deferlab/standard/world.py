"""The path by which the manual of release 0.1.0 imports `World`."""

from deferlab.world.world import World

__all__ = ["World"]
