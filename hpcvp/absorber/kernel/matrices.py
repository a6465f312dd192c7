"""Positive definite matrices over a model's coordinates: sparse for a large model, since distant lines do not mix."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled_in_place

Matrix: TypeAlias = Any  # a NumPy array or a SciPy sparse one
MOST_DENSE = 500  # coordinates; up to here LAPACK is the quicker
COLUMNS_AT_ONCE = 64


@compiled_in_place
def _add_block(matrix: Floats, indices: Ints, block: Floats) -> None:
    """NumPy's indexing takes longer over this than the kernel does over the Jacobian."""
    for j, row in enumerate(indices):
        for k, column in enumerate(indices):
            matrix[row, column] += block[j, k]


def summed(count: int, blocks: Iterable[tuple[Ints, Floats]]) -> Matrix:
    """The sum of symmetric blocks, each given with its coordinates in rising order."""
    if count <= MOST_DENSE:
        matrix = np.zeros((count, count))
        for indices, block in blocks:
            _add_block(matrix, indices, block)
        return matrix
    from scipy import sparse

    # Sums of like size are merged, since the blocks overlap so much that a list of them all would dwarf the result.
    sums: list[Matrix] = []
    for indices, block in blocks:
        lengths = np.zeros(count + 1, np.int32)
        lengths[indices + 1] = len(indices)
        layout = np.tile(indices.astype(np.int32), len(indices)), lengths.cumsum(dtype=np.int32)
        sums.append(sparse.csc_array((block.ravel(), *layout), (count, count)))
        while len(sums) > 1 and sums[-2].nnz <= 2 * sums[-1].nnz:
            sums.append(sums.pop() + sums.pop())
    return sum(sums[1:], sums[0])


def with_diagonal(matrix: Matrix, added: Floats) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix + np.diag(added)
    from scipy import sparse

    return matrix + sparse.diags_array(added, format="csc")


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _solver(matrix: Matrix) -> Callable[[Floats], Floats]:
    if isinstance(matrix, np.ndarray):
        return partial(np.linalg.solve, matrix)
    from scipy.sparse.linalg import splu

    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}).solve


def solve(matrix: Matrix, right: Floats) -> Floats:
    return _solver(matrix)(right)


def inverse(matrix: Matrix) -> Floats:
    """Through the eigenvalues, so that it is positive definite however near to singular."""
    scale = matrix.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(dense(matrix) * np.outer(scale, scale))
    return (vectors / np.maximum(values, 1e-13)) @ vectors.T * np.outer(scale, scale)


def inverse_diagonal(matrix: Matrix) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.diag(inverse(matrix))
    solver = _solver(matrix)
    count = matrix.shape[0]
    firsts = range(0, count, COLUMNS_AT_ONCE)
    return np.concatenate([np.diag(solver(np.eye(count, COLUMNS_AT_ONCE, -k)), -k).copy() for k in firsts])
