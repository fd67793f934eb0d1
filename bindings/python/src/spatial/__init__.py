"""Exact neighbour search in one to three dimensions, with the interface of SciPy's cKDTree."""

from ._grid import Grid, Neighbors, Sums
from ._native import VERSION

__all__ = ["Grid", "Neighbors", "Sums"]
__version__ = VERSION
