"""Neap's worlds and sweeps, with their data as DataFrames and arrays."""

from ._lua import Error
from ._resources import Resources
from ._sweep import sweep
from ._world import Picture, World

__version__ = "0.1.0"
__all__ = ["Error", "Picture", "Resources", "World", "sweep"]
