"""The fused solver for patches of full rank: it builds, factors and solves a system without leaving the kernel.

The system is [K P; Pᵀ 0], where K, the basis functions' matrix, is positive definite. So it factors as L D Lᵀ with no
pivoting, in a quarter of the work of QR. The right-hand sides ride along as extra rows of L.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import NEGLIGIBLE_DECAY, absolute, decay
from gauge3d.metrics.msissm.patches import PATCH, VALUES

KEPT = 5
COORDINATES = 3 * PATCH
UNKNOWNS = PATCH + 4
_ROWS = UNKNOWNS + VALUES
_TRIANGLE = _ROWS * (_ROWS + 1) // 2
_AT_ONCE = 4  # Rows whose sums overlap, to hide the wait for each.


@inline
def load_points(patches: Array, patch: Value, points: Array) -> None:
    for i in range(PATCH):
        for axis in range(3):
            points[3 * i + axis] = patches[patch, i, axis]


@inline
def squared_distance(points: Array, i: int, j: int) -> Value:
    dx = points[3 * i] - points[3 * j]
    dy = points[3 * i + 1] - points[3 * j + 1]
    dz = points[3 * i + 2] - points[3 * j + 2]
    return dx * dx + dy * dy + dz * dz


@inline
def basis(points: Array, i: int, j: int) -> Value:
    amount = 0.5 * squared_distance(points, i, j)
    weight = lanes.f64(0)
    if lanes.some(amount < NEGLIGIBLE_DECAY):
        weight = decay(amount)
    return weight


@inline
def _row(i: int) -> int:
    """Where row i begins in a packed lower triangle."""
    return i * (i + 1) >> 1


@inline
def _factor(matrix: Array, scaled: Array) -> None:
    """Replace the matrix by L, column by column, with D on its diagonal."""
    entries, rows = lanes.local(_AT_ONCE, np.float64), lanes.shared(_AT_ONCE, np.int64)
    for j in range(UNKNOWNS):
        pivot = matrix[_row(j) + j]
        for k in range(j):
            scaled[k] = matrix[_row(j) + k] * matrix[_row(k) + k]
            pivot -= matrix[_row(j) + k] * scaled[k]
        matrix[_row(j) + j] = pivot
        inverse = 1.0 / pivot
        for i in range(j + 1, _ROWS, _AT_ONCE):  # The last row may be done twice.
            for n in range(_AT_ONCE):
                rows[n] = _row(min(i + n, _ROWS - 1))
                entries[n] = matrix[rows[n] + j]
            for k in range(j):
                for n in range(_AT_ONCE):
                    entries[n] -= matrix[rows[n] + k] * scaled[k]
            for n in range(_AT_ONCE):
                matrix[rows[n] + j] = entries[n] * inverse


@kernel(grain=16)
def solve_fused(packet: int, patches: Array, chosen: Array, fits: Array) -> None:
    patch = chosen[lanes.minimum(lanes.ids(packet), len(chosen) - 1)]
    points = lanes.local(COORDINATES, np.float64)
    matrix, scaled = lanes.local(_TRIANGLE, np.float64), lanes.local(UNKNOWNS, np.float64)
    load_points(patches, patch, points)
    for i in range(PATCH):
        for j in range(i):
            matrix[_row(i) + j] = basis(points, i, j)
        matrix[_row(i) + i] = 1.0
        for axis in range(3):  # Measured from the patch's first point, which keeps the system well conditioned.
            matrix[_row(PATCH + axis) + i] = points[3 * i + axis] - points[axis]
        for column in range(3, 4 + VALUES):
            matrix[_row(PATCH + column) + i] = patches[patch, i, column]
    for i in range(PATCH, _ROWS):
        for j in range(PATCH, i + 1):
            matrix[_row(i) + j] = 0.0
    _factor(matrix, scaled)

    for value in range(VALUES):
        solution = _row(UNKNOWNS + value)
        for i in range(UNKNOWNS - 1, 0, -1):
            unknown = matrix[solution + i]
            for j in range(i):
                matrix[solution + j] -= matrix[_row(i) + j] * unknown
        total, offset = lanes.f64(0), matrix[solution + PATCH + 3]
        for i in range(PATCH):
            total += absolute(matrix[solution + i])
        for axis in range(3):
            fits[patch, value, axis] = matrix[solution + PATCH + axis]
            offset -= matrix[solution + PATCH + axis] * points[axis]
        fits[patch, value, 3] = offset
        fits[patch, value, 4] = total / PATCH
