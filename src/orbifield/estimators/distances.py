"""Distances between rows, as SciPy's `cdist` defines them, quick for sparse and for dense rows.

Every metric comes down to a sum of one term a column. Well-filled columns are summed with SIMD or
BLAS. Over the others, the sum is what each row gives against zeros, corrected through an inverted
index where both rows have an entry. A pair so close that this cancels is summed again directly.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from orbifield._jit import kernel
from orbifield._threads import cut_evenly, map_ordered, run_all
from orbifield.errors import check_choice
from orbifield.estimators.inputs import as_sparse_rows

Result = TypeVar("Result")

METRICS = ("euclidean", "manhattan", "cosine", "braycurtis", "canberra", "correlation")

ABSOLUTE, RELATIVE, SQUARED = range(3)  # the terms |a - b|, |a - b| / (|a| + |b|) and (a - b)²
TERMS = {"manhattan": ABSOLUTE, "braycurtis": ABSOLUTE, "canberra": RELATIVE}
WELL_FILLED = 0.25  # the share of non-zero entries at which a column is quicker dense
CANCELLED = 1e-5  # a sum this far below its parts has lost five digits
CHUNK_ENTRIES = 1 << 19
TILE, UNROLL = 256, 8  # rows and columns of B that stay in the first-level cache together


def pairwise_distances(
    A: Any, B: Any = None, metric: str = "euclidean", n_jobs: int | None = None
) -> np.ndarray:
    """The distance from each row of `A` to each row of `B` (by default `A`), dense or CSR.

    `metric` is one of `METRICS` or "sqeuclidean". Identical rows are exactly 0 apart. Where SciPy
    gives NaN, a row with no direction is 1 from the others in "cosine" and "correlation".

    >>> pairwise_distances([[0, 3]], [[4, 0], [0, 3]]).tolist()
    [[5.0, 0.0]]
    """
    distances = _Distances(A, B, metric)
    out = np.empty(distances.shape)
    run_all(lambda rows: distances.fill(rows, out[rows]), distances.chunks, n_jobs)
    return out


def map_distances(
    A: Any,
    B: Any,
    metric: str,
    function: Callable[[slice, np.ndarray], Result],
    n_jobs: int | None = None,
) -> Iterator[Result]:
    """Call `function(rows, distances)` for consecutive chunks of `A`'s rows, in bounded memory."""
    distances = _Distances(A, B, metric)

    def run(rows: slice) -> Result:
        out = np.empty((rows.stop - rows.start, distances.shape[1]))
        distances.fill(rows, out)
        return function(rows, out)

    return map_ordered(run, distances.chunks, n_jobs)


def distances_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Euclidean distances of dense rows, by one product. Near 0 they keep half their digits."""
    squares = a @ b.T
    squares *= -2
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


class _Packed(NamedTuple):
    """A compressed sparse matrix in the one set of types that the kernels are compiled for."""

    starts: np.ndarray
    indices: np.ndarray
    entries: np.ndarray

    @classmethod
    def of(cls, X: Any) -> "_Packed":
        return cls(
            X.indptr.astype(np.uint64),
            X.indices.astype(np.uint32),
            np.require(X.data, None, ["C", "W"]),
        )


class _Distances:
    """One metric between two sets of rows, a chunk at a time."""

    def __init__(self, A: Any, B: Any, metric: str) -> None:
        check_choice("metric", metric, (*METRICS, "sqeuclidean"))
        same = B is None or B is A
        A = as_sparse_rows(A)
        B = A if same else as_sparse_rows(B, A.shape[1])
        self.metric, self.shape = metric, (A.shape[0], B.shape[0])
        self.chunks = cut_evenly(A.shape[0], max(16, CHUNK_ENTRIES // max(B.shape[0], 1)))
        self.mirrored = None
        if metric in ("cosine", "correlation"):
            A, self.means_a, self.flat_a = _standardise(A, metric == "correlation")
            B, self.means_b, self.flat_b = _standardise(B, metric == "correlation")
        elif metric == "braycurtis":
            self.totals_a, self.totals_b = A.sum(axis=1), B.sum(axis=1)
            if min(A.data.min(initial=0), B.data.min(initial=0)) < 0:
                self.mirrored = _TermSums(-A, B, ABSOLUTE)
        self.sums = _TermSums(A, B, TERMS.get(metric, SQUARED))

    def fill(self, rows: slice, out: np.ndarray) -> None:
        self.sums.fill(rows, out)
        if self.metric == "euclidean":
            np.sqrt(out, out=out)
        elif self.metric == "braycurtis":
            totals = np.add.outer(self.totals_a[rows], self.totals_b)
            if self.mirrored:
                self.mirrored.fill(rows, totals)
            with np.errstate(divide="ignore"):
                np.divide(out, totals, out=out, where=out > 0)
        elif self.metric in ("cosine", "correlation"):
            _chords_to_cosines(self.means_a[rows], self.means_b, out)
            out[:, self.flat_b] = 1.0
            out[self.flat_a[rows]] = ~self.flat_b


def _standardise(X: Any, centred: bool) -> tuple[Any, np.ndarray, np.ndarray]:
    """Rows of unit length, their components along (1, 1, ...), and which rows have no direction.

    If `centred`, the length is taken about the mean, but the mean stays in so that zeros do too.
    """
    X = X.copy()
    n, width = X.shape
    counts = np.diff(X.indptr)
    owners = np.repeat(np.arange(n), counts)
    means = np.zeros(n)
    if centred:
        # A row with a zero in it has a mean that cannot dwarf its spread.
        X.data -= np.where(counts[owners] == width, X.data[X.indptr[owners]], 0.0)
        means = np.bincount(owners, X.data, n) / width
    squares = np.bincount(owners, (X.data - means[owners]) ** 2, n) + (width - counts) * means**2
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    X.data /= lengths[owners]
    return X, means * np.sqrt(width) / lengths, squares == 0


class _TermSums:
    """The sum over columns of one kind of term, for each pair of rows."""

    def __init__(self, A: Any, B: Any, term: int) -> None:
        self.term = term
        filled = np.bincount(B.indices, minlength=B.shape[1]) > WELL_FILLED * B.shape[0]
        self.whole_a, sparse_a, self.alone_a, self.dense_a = parts = self._split(A, filled)
        self.whole_b, sparse_b, self.alone_b, dense_b = parts if B is A else self._split(B, filled)
        self.sparse_a, self.inverted_b = _Packed.of(sparse_a), _Packed.of(sparse_b.tocsc())
        if term == SQUARED:
            centre = dense_b.sum(axis=0) / max(len(dense_b), 1)  # so that less cancels
            self.dense_a, dense_b = self.dense_a - centre, dense_b - centre
            self.alone_a = self.alone_a + np.einsum("ij,ij->i", self.dense_a, self.dense_a)
            self.alone_b = self.alone_b + np.einsum("ij,ij->i", dense_b, dense_b)
            self.dense_b = -2 * dense_b.T
        else:
            padding = (0, -dense_b.shape[1] % UNROLL)
            self.dense_a = np.ascontiguousarray(np.pad(self.dense_a, ((0, 0), padding)))
            tiles = np.pad(dense_b, ((0, -len(dense_b) % TILE), padding))
            tiles = tiles.reshape(len(tiles) // TILE, TILE, tiles.shape[1])
            self.dense_b = np.ascontiguousarray(tiles.transpose(0, 2, 1))

    def _split(self, X: Any, filled: np.ndarray) -> tuple[_Packed, Any, np.ndarray, np.ndarray]:
        """All columns, the sparse ones, their sum against zeros, and the well-filled ones."""
        sparse = X[:, ~filled]
        terms = sparse.data != 0 if self.term == RELATIVE else np.abs(sparse.data)
        owners = np.repeat(np.arange(X.shape[0]), np.diff(sparse.indptr))
        alone = np.bincount(owners, terms**2 if self.term == SQUARED else terms, X.shape[0])
        return _Packed.of(X), sparse, alone.astype(np.float64), X[:, filled].toarray()

    def fill(self, rows: slice, out: np.ndarray) -> None:
        if self.term == SQUARED:
            np.matmul(self.dense_a[rows], self.dense_b, out=out)
        else:
            out.fill(0.0)
            _add_dense_terms(self.term, self.dense_a[rows], self.dense_b, out)
        _add_sparse_terms(
            self.term,
            rows.start,
            self.sparse_a,
            self.inverted_b,
            self.alone_a,
            self.alone_b,
            self.whole_a,
            self.whole_b,
            out,
        )


@kernel(inline=True)
def _relative(a: float, b: float) -> float:
    return abs(a - b) / (abs(a) + abs(b) + 1e-300)


@kernel(inline=True)
def _term(term: int, a: float, b: float) -> float:
    if term == RELATIVE:
        return _relative(a, b)
    return abs(a - b) if term == ABSOLUTE else (a - b) * (a - b)


@kernel
def _add_dense_terms(term: int, A: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(tiles)):
        for first in range(0, A.shape[1], UNROLL):
            b = tiles[t, first:]
            for i in range(len(A)):
                sums = out[i, t * TILE : (t + 1) * TILE]
                a0, a1, a2, a3, a4, a5, a6, a7 = A[i, first : first + UNROLL]
                if term == ABSOLUTE:
                    for j in range(len(sums)):
                        sums[j] += (
                            (abs(a0 - b[0, j]) + abs(a1 - b[1, j]))
                            + (abs(a2 - b[2, j]) + abs(a3 - b[3, j]))
                        ) + (
                            (abs(a4 - b[4, j]) + abs(a5 - b[5, j]))
                            + (abs(a6 - b[6, j]) + abs(a7 - b[7, j]))
                        )
                else:
                    for k in range(UNROLL):
                        a = A[i, first + k]
                        for j in range(len(sums)):
                            sums[j] += _relative(a, b[k, j])


@kernel
def _add_sparse_terms(
    term: int,
    first_row: int,
    A: _Packed,
    inverted: _Packed,
    alone_a: np.ndarray,
    alone_b: np.ndarray,
    whole_a: _Packed,
    whole_b: _Packed,
    out: np.ndarray,
) -> None:
    starts, rows, entries = inverted
    for i in range(first_row, first_row + len(out)):
        sums, alone = out[i - first_row], alone_a[i]
        for entry in range(A.starts[i], A.starts[i + 1]):
            a, column = A.entries[entry], A.indices[entry]
            shared = range(starts[column], starts[column + 1])
            if term == SQUARED:
                for k in shared:
                    sums[rows[k]] -= 2 * a * entries[k]
            elif term == ABSOLUTE:
                for k in shared:
                    sums[rows[k]] += abs(a - entries[k]) - abs(a) - abs(entries[k])
            else:
                for k in shared:
                    sums[rows[k]] += _relative(a, entries[k]) - (a != 0) - (entries[k] != 0)
        for start in range(0, len(sums), 64):
            run, others = sums[start : start + 64], alone_b[start : start + 64]
            cancelled = False
            for j in range(len(run)):
                run[j] += alone + others[j]
                cancelled |= run[j] < CANCELLED * (alone + others[j])
            if cancelled:
                for j in range(len(run)):
                    if run[j] < CANCELLED * (alone + others[j]):
                        run[j] = _sum_directly(term, whole_a, i, whole_b, start + j)


@kernel
def _sum_directly(term: int, A: _Packed, i: int, B: _Packed, j: int) -> float:
    p, q, total = A.starts[i], B.starts[j], 0.0
    while p < A.starts[i + 1] or q < B.starts[j + 1]:
        column_a = A.indices[p] if p < A.starts[i + 1] else np.uint32(0xFFFFFFFF)
        column_b = B.indices[q] if q < B.starts[j + 1] else np.uint32(0xFFFFFFFF)
        a = A.entries[p] if column_a <= column_b else 0.0
        b = B.entries[q] if column_b <= column_a else 0.0
        total += _term(term, a, b)
        p += np.uint64(column_a <= column_b)
        q += np.uint64(column_b <= column_a)
    return total


@kernel
def _chords_to_cosines(means_a: np.ndarray, means_b: np.ndarray, out: np.ndarray) -> None:
    """For unit vectors, 1 - cos is half the squared distance, less the part along (1, 1, ...)."""
    for i in range(len(out)):
        mean = means_a[i]
        for j in range(len(means_b)):
            out[i, j] = max(0.5 * (out[i, j] - (mean - means_b[j]) ** 2), 0.0)
