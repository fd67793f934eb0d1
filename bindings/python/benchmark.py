"""Times spatial.Grid beside SciPy's cKDTree on one thread, after checking that their answers agree."""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from spatial import Grid

COUNT = 100_000
NEIGHBORS = 32  # what the radius holds, for the median point


def generated_terrain() -> NDArray[np.float64]:
    x, y = np.random.default_rng(1).uniform(0, 1000, (2, COUNT))
    return np.column_stack([x + 500_000, y + 4_000_000, 20 * np.sin(x / 70) * np.cos(y / 110)])


def check_answers(points: NDArray[np.float64], r: float) -> None:
    grid, tree = Grid(points), cKDTree(points)
    error = 2.5e-7 * 3 * np.linalg.norm(points - grid.origin, axis=1).max()  # no distance exceeds twice this radius
    worst = np.abs(grid.query(points, 8)[0] - tree.query(points, 8)[0]).max()
    fewest, most = (len(tree.query_pairs(r + margin, output_type="ndarray")) for margin in (-error, error))
    pairs = len(grid.query_pairs(r, output_type="ndarray"))
    if worst > error or not fewest <= pairs <= most:
        raise SystemExit(f"The answers differ: distances by {worst}; {pairs} pairs for {fewest} to {most}.")
    print(f"{len(points)} points, radius {r:.4g}, {pairs} pairs; distances differ by at most {worst:.1e}")


def seconds(work: Callable[[Any], object], subject: object) -> float:
    start = time.perf_counter()
    answer = work(subject)
    elapsed = time.perf_counter() - start
    del answer
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help=f"'x y z' on each line; the first {COUNT} are used")
    parser.add_argument("--radius", type=float, help=f"by default, one that holds about {NEIGHBORS} neighbours")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the best of these")
    options = parser.parse_args()
    points = np.loadtxt(options.file, max_rows=COUNT, ndmin=2) if options.file else generated_terrain()
    grid, tree = Grid(points), cKDTree(points)
    r = options.radius or float(np.median(tree.query(points[::50], [NEIGHBORS + 1])[0]))
    check_answers(points, r)

    classes, built = (cKDTree, Grid), (tree, grid)
    rows: list[tuple[str, tuple[object, object], Callable[[Any], object]]] = [
        ("Build, then everyone's 8 nearest", classes, lambda make: make(points).query(points, 8)),
        ('query_pairs(output_type="ndarray")', built, lambda index: index.query_pairs(r, output_type="ndarray")),
        ("Build, then the same pairs", classes, lambda make: make(points).query_pairs(r, output_type="ndarray")),
        ("query_ball_point for everyone", built, lambda index: index.query_ball_point(points, r)),
        ("The same with return_length", built, lambda index: index.query_ball_point(points, r, return_length=True)),
        ("2,000 calls for one point's 8 nearest", built, lambda index: [index.query(x, 8) for x in points[:2000]]),
    ]
    print(f"{f'Best of {options.rounds}, SciPy {scipy.__version__}':40}{'cKDTree':>11}{'Grid':>11}  Times as fast")
    for name, subjects, work in rows:
        theirs = ours = math.inf
        for _ in range(options.rounds):
            theirs, ours = min(theirs, seconds(work, subjects[0])), min(ours, seconds(work, subjects[1]))
        print(f"{name:40}{theirs * 1e3:8.1f} ms{ours * 1e3:8.1f} ms{theirs / ours:15.1f}")


if __name__ == "__main__":
    main()
