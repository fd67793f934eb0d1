"""Checks of types and shapes. The native module checks each row's values as it rounds them."""

import operator
import os
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import MAX_COUNT

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Question(NamedTuple):
    """What every query is asked, for points of shape (*shape, m)."""

    shape: tuple[int, ...]
    points: Floats
    radii: Floats  # one for all, or one each
    headings: Floats  # none, or one each
    fov: float
    is_own: bool  # the points are the grid's: row i does not find index i, and a NaN row was removed
    workers: int


def reals(value: ArrayLike, name: str) -> Floats:
    array = np.asarray(value)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, "C", copy=not array.flags.aligned)


def vectors(value: ArrayLike, m: int, name: str) -> Floats:
    array = reals(value, name)
    if array.ndim == 0:
        array = array.reshape(1)
    if array.shape[-1] != m:
        raise ValueError(f"{name} must consist of vectors of length {m} but has shape {array.shape}")
    return array


def broadcast(array: Floats, shape: tuple[int, ...], name: str) -> Floats:
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None


def length(value: float, name: str) -> float:
    if not value >= 0:
        raise ValueError(f"{name} must be 0 or more, not {value}")
    return float(value)


def indices(value: ArrayLike, n: int) -> Indices:
    array = np.asarray(value).reshape(-1)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {array.dtype}; numpy.flatnonzero converts a mask")
    outside = (array < 0) | (array >= n)
    if outside.any():
        raise IndexError(f"index {array[outside][0]} is out of range for a grid with n = {n}")
    return array.astype(np.intp)


def ranks(k: ArrayLike) -> int | list[int]:
    array = reals(k, "k")
    numbers = array.ravel().tolist()
    if array.ndim > 1 or not numbers or not all(1 <= number <= MAX_COUNT and number % 1 == 0 for number in numbers):
        raise ValueError(f"k must be a whole number from 1 to 2**30, or a list of them, not {k!r}")
    return [int(number) for number in numbers] if array.ndim else int(numbers[0])


def worker_count(workers: SupportsIndex | None) -> int:
    count = 1 if workers is None else operator.index(workers)
    if count == -1:
        return os.cpu_count() or 1
    if count < 1:
        raise ValueError(f"workers must be positive, or -1 for all CPUs, not {count}")
    return min(count, MAX_COUNT)


def require_euclidean(p: float) -> None:
    if p != 2:
        raise ValueError(f"spatial supports only the Euclidean metric, p=2, not p={p}; use cKDTree for other metrics")


def periods(boxsize: ArrayLike, points: Floats) -> Floats:
    period = broadcast(reals(boxsize, "boxsize"), points.shape[1:], "boxsize").copy()
    if not np.all((period == 0) | ((period >= 1e-9) & (period <= 1e18))):
        raise ValueError(f"boxsize must be from 1e-9 to 1e18, or 0 for an axis that does not wrap, not {boxsize!r}")
    outside = (period > 0) & ((points < 0) | (points >= period))
    if outside.any():
        row = outside.any(axis=1).argmax()
        raise ValueError(f"row {row} of points, {points[row]}, is outside the periodic box from 0 to boxsize={period}")
    return period


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
