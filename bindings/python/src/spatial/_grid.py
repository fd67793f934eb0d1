import math
import threading
from itertools import pairwise
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _native
from ._arguments import Floats, Indices, Question

# The origin is the median of at most this many points: as good as that of all, and far quicker to find.
_ORIGIN_SAMPLE = 1024


class Neighbors(NamedTuple):
    """All lists end to end, as in a CSR matrix: row i is `offsets[i]:offsets[i + 1]` of the other two."""

    offsets: Indices
    indices: Indices
    distances: Floats


class Sums(NamedTuple):
    """Over each point's neighbours, the sums of the weight w, of w * (neighbour - point), and of w * value."""

    weight: NDArray[np.float32]
    offset: NDArray[np.float32]
    values: NDArray[np.float32]


class Grid:
    """An index of points in one to three dimensions, which stands in for `scipy.spatial.cKDTree`.

    `points` has shape (n, m) and is copied. `boxsize` makes each axis wrap at that length, or stay open where it is 0.
    `workers` is the number of threads for the build, or -1 for all CPUs. cKDTree's tuning arguments have no effect.

    Coordinates are measured from `origin` and then rounded to float32.

    Queries share these arguments:
        x: points of shape (..., m). None stands for the grid's own n points, and then none of them finds itself.
        heading, fov: each point sees only the cone of `fov` degrees, full angle, around its heading. Headings
            broadcast to the shape of `x`, and have any length; a zero heading sees all around.
        workers: the number of threads, or -1 for all CPUs.
        p, eps: `p` must be 2. `eps` has no effect, since the search is never approximate.
    """

    _storage: Floats  # has room for `add` to grow into
    _data: Floats  # the first n rows of `_storage`

    def __init__(
        self,
        points: ArrayLike,
        boxsize: ArrayLike | None = None,
        *,
        workers: int | None = 1,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
    ) -> None:
        given = np.asarray(points)
        data = _arguments.reals(given, "points")
        if data.ndim != 2:
            raise ValueError(f"points must have shape (n, m), not {data.shape}; for one axis, use reshape(-1, 1)")
        if not 1 <= data.shape[1] <= 3:
            raise ValueError(f"spatial supports 1 to 3 dimensions, not {data.shape[1]}; use cKDTree for more")
        self._create(data.shape[1], None if boxsize is None else _arguments.periods(boxsize, data))
        self._build(data, self._choose_origin(data, given.dtype), _arguments.worker_count(workers))

    @property
    def n(self) -> int:
        """The number of indices given out, removed ones included. `query` pads with it."""
        return len(self._data)

    @property
    def m(self) -> int:
        """The number of dimensions."""
        return int(self._data.shape[1])

    @property
    def data(self) -> Floats:
        """The points before rounding, as a read-only (n, m) array. A removed point is NaN."""
        return _arguments.read_only(self._data)

    @property
    def mins(self) -> Floats:
        """The least coordinate on each axis."""
        return np.asarray(np.nanmin(self._data, axis=0)) if self._native.count() else np.zeros(self.m)

    @property
    def maxes(self) -> Floats:
        """The greatest coordinate on each axis."""
        return np.asarray(np.nanmax(self._data, axis=0)) if self._native.count() else np.zeros(self.m)

    @property
    def boxsize(self) -> Floats | None:
        """The period of each axis, or None."""
        return None if self._boxsize is None else _arguments.read_only(self._boxsize)

    @property
    def origin(self) -> Floats:
        """Where coordinates are measured from: the centre of the first points, or 0 for float32 and wrapping axes."""
        return _arguments.read_only(self._origin)

    def query(
        self,
        x: ArrayLike | None,
        k: ArrayLike = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int | None = 1,
        *,
        heading: ArrayLike | None = None,
        fov: float | None = None,
    ) -> tuple[Any, Any]:
        """The distances and indices of the k nearest that are closer than `distance_upper_bound`.

        Both have shape (..., k), nearest first, with ties in order of index. `k=1` drops the last axis, so that one
        point gets a float and an int. A list for `k` picks those ranks, counted from 1. A missing neighbour has
        distance inf and index `n`.
        """
        _arguments.require_euclidean(p)
        ranks = _arguments.ranks(k)
        most = ranks if isinstance(ranks, int) else max(ranks)
        bound = _arguments.length(distance_upper_bound, "distance_upper_bound")
        question = self._question(x, math.inf, heading, fov, workers)
        shape = question.shape if ranks == 1 else (*question.shape, most)
        words = self._native.nearest(question, most, bound).reshape(2, *shape)
        if isinstance(ranks, list):
            words = words.take([rank - 1 for rank in ranks], axis=-1)
        distances, indices = words[0].view(np.float64), words[1].astype(np.intp, copy=False)
        return (distances, indices) if shape else (distances.item(), indices.item())

    def query_ball_point(
        self,
        x: ArrayLike | None,
        r: ArrayLike,
        p: float = 2,
        eps: float = 0,
        workers: int | None = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
        *,
        heading: ArrayLike | None = None,
        fov: float | None = None,
    ) -> Any:
        """The indices at distance `r` or less: a list for one point, or an object array of lists for many.

        `r` broadcasts over the points. Lists are sorted unless `return_sorted` is False. `return_length` gives their
        lengths instead. `neighbors` is much faster, since it makes no Python lists.
        """
        _arguments.require_euclidean(p)
        question = self._question(x, r, heading, fov, workers)
        if return_length:
            return self._native.lengths(question).reshape(question.shape)[()]
        offsets, indices, _ = self._native.lists(question, return_sorted is None or bool(return_sorted), False)
        lists = (indices[begin:end].tolist() for begin, end in pairwise(offsets.tolist()))
        return np.fromiter(lists, object, len(offsets) - 1).reshape(question.shape)[()]

    @overload
    def query_pairs(
        self,
        r: float,
        p: float = ...,
        eps: float = ...,
        output_type: Literal["set"] = ...,
        *,
        workers: int | None = ...,
    ) -> set[tuple[int, int]]: ...
    @overload
    def query_pairs(
        self, r: float, p: float = ..., eps: float = ..., *, output_type: Literal["ndarray"], workers: int | None = ...
    ) -> Indices: ...
    @overload
    def query_pairs(
        self, r: float, p: float, eps: float, output_type: Literal["ndarray"], *, workers: int | None = ...
    ) -> Indices: ...
    def query_pairs(
        self, r: float, p: float = 2, eps: float = 0, output_type: str = "set", *, workers: int | None = 1
    ) -> set[tuple[int, int]] | Indices:
        """Each pair (i, j), i < j, at distance `r` or less: a set, or an (pairs, 2) array in no set order."""
        _arguments.require_euclidean(p)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}")
        pairs = self._native.pairs(_arguments.length(r, "r"), _arguments.worker_count(workers)).reshape(-1, 2)
        if output_type == "ndarray":
            return pairs
        return set(zip(pairs[:, 0].tolist(), pairs[:, 1].tolist(), strict=True))

    def neighbors(
        self,
        x: ArrayLike | None,
        r: ArrayLike,
        *,
        return_sorted: bool = False,
        heading: ArrayLike | None = None,
        fov: float | None = None,
        workers: int | None = 1,
    ) -> Neighbors:
        """The lists of `query_ball_point` with their distances, in flat arrays. `return_sorted` sorts each by index."""
        question = self._question(x, r, heading, fov, workers)
        offsets, indices, distances = self._native.lists(question, bool(return_sorted), True)
        return Neighbors(offsets.astype(np.intp), indices.astype(np.intp), distances.astype(np.float64))

    def sums(
        self,
        x: ArrayLike | None,
        r: ArrayLike,
        values: ArrayLike | None = None,
        *,
        weight: Literal["one", "linear", "smooth", "inverse_square"] = "one",
        heading: ArrayLike | None = None,
        fov: float | None = None,
        workers: int | None = 1,
    ) -> Sums:
        """Weighted sums over the neighbours within `r`, in float32 and without making lists.

        `values` has shape (n,) or (n, up to 8). At distance d, the weights are 1, 1 - d/r, (1 - d²/r²)³ and 1/d²; the
        last is 0 where d is 0.
        """
        if weight not in _native.WEIGHTS:
            raise ValueError(f"weight must be one of {list(_native.WEIGHTS)}, not {weight!r}")
        table = np.empty((self.n, 0)) if values is None else _arguments.reals(values, "values")
        width = math.prod(table.shape[1:])
        if table.shape[:1] != (self.n,) or width > _native.MAX_SUM_VALUES:
            raise ValueError(
                f"values must have shape ({self.n},) or ({self.n}, up to {_native.MAX_SUM_VALUES}), not {table.shape}"
            )
        question = self._question(x, r, heading, fov, workers)
        results = self._native.sums(question, table.astype(np.float32), width, _native.WEIGHTS[weight])
        results = results.reshape(*question.shape, 4 + width)
        totals = results[..., 4:].reshape(question.shape + table.shape[1:])
        return Sums(results[..., 0], results[..., 1 : 1 + self.m], totals)

    def add(self, points: ArrayLike, indices: ArrayLike | None = None) -> Indices:
        """Adds points and returns their indices, which count on from `n`. `indices` reuses removed ones instead."""
        given = np.asarray(points)
        data = _arguments.vectors(given, self.m, "points").reshape(-1, self.m)
        with self._changing:
            if indices is not None:
                rows = self._rows(indices, are_removed=True)
                self._update(rows, data)
                return rows
            begin, end = self.n, self.n + len(data)
            if begin == 0:
                self._build(data, self._choose_origin(data, given.dtype), 1)
                return np.arange(end)
            if end > len(self._storage):
                self._storage = np.concatenate([self._data, np.empty((end, self.m))])
                self._data = self._storage[:begin]
            self._storage[begin:end] = data
            rows = np.arange(begin, end)
            self._native.update(rows, data)
            self._data = self._storage[:end]
            return rows

    def move(self, indices: ArrayLike, points: ArrayLike) -> None:
        """Gives each index a new position."""
        data = _arguments.vectors(points, self.m, "points").reshape(-1, self.m)
        with self._changing:
            self._update(self._rows(indices, are_removed=False), data)

    def remove(self, indices: ArrayLike) -> None:
        """Removes points. The others keep their indices."""
        with self._changing:
            rows = self._rows(indices, are_removed=False)
            self._native.remove(rows)
            self._data[rows] = np.nan

    def __getstate__(self) -> tuple[Floats, Floats | None, Floats]:
        with self._changing:
            return self._data.copy(), self._boxsize, self._origin

    def __setstate__(self, state: tuple[Floats, Floats | None, Floats]) -> None:
        data, boxsize, origin = state
        self._create(data.shape[1], boxsize)
        self._build(np.where(np.isnan(data), origin, data), origin, 1)
        self.remove(np.flatnonzero(np.isnan(data[:, 0])))

    def _create(self, m: int, boxsize: Floats | None) -> None:
        self._boxsize = boxsize
        self._native = _native.Grid(np.zeros(m) if boxsize is None else boxsize)
        self._changing = threading.Lock()

    def _choose_origin(self, data: Floats, given_type: np.dtype[Any]) -> Floats:
        # A median, since one stray point cannot drag it away from the rest, and it leaves a lattice's points exact.
        sample = data[:: len(data) // _ORIGIN_SAMPLE + 1]
        if len(sample) == 0 or np.can_cast(given_type, np.float32):
            return np.zeros(data.shape[1])
        median = np.sort(sample, axis=0)[(len(sample) - 1) // 2]
        is_open = True if self._boxsize is None else self._boxsize == 0
        return np.where(is_open & np.isfinite(median), median, 0.0)

    def _build(self, data: Floats, origin: Floats, workers: int) -> None:
        storage = data.copy()
        self._native.build(storage, origin, workers)
        self._origin = origin
        self._storage = self._data = storage

    def _rows(self, indices: ArrayLike, *, are_removed: bool) -> Indices:
        rows = _arguments.indices(indices, self.n)
        wrong = np.isnan(self._data[rows, 0]) != are_removed
        if wrong.any():
            raise IndexError(f"index {rows[wrong][0]} {'is in use' if are_removed else 'has been removed'}")
        rising = rows if np.all(rows[1:] > rows[:-1]) else np.sort(rows)
        repeated = rising[1:][rising[1:] == rising[:-1]]
        if repeated.size:
            raise ValueError(f"index {repeated[0]} is given twice")
        return rows

    def _update(self, rows: Indices, data: Floats) -> None:
        if len(rows) != len(data):
            raise ValueError(f"there are {len(rows)} indices for {len(data)} points")
        self._native.update(rows, data)
        self._data[rows] = data

    def _question(
        self, x: ArrayLike | None, r: ArrayLike, heading: ArrayLike | None, fov: float | None, workers: int | None
    ) -> Question:
        if x is None:
            with self._changing:
                points = self._data.copy()
        else:
            points = _arguments.vectors(x, self.m, "x")
        shape = points.shape[:-1]
        radii = _arguments.reals(r, "r")
        if radii.ndim:
            radii = _arguments.broadcast(radii, shape, "r")
        else:
            _arguments.length(radii.item(), "r")
        if heading is None and fov is None:
            headings, fov = np.empty(0), 360
        elif heading is None or fov is None:
            raise ValueError("a field of view needs both heading and fov")
        elif 0 < fov <= 360:
            headings = _arguments.broadcast(_arguments.vectors(heading, self.m, "heading"), points.shape, "heading")
        else:
            raise ValueError(f"fov must be above 0 and at most 360 degrees, not {fov}")
        return Question(shape, points, radii, headings, float(fov), x is None, _arguments.worker_count(workers))
