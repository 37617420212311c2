"""Least squares by Householder QR with column pivoting: the one route for systems that may be rank-deficient.

On such systems the result hangs on the last bit of every step. It is the same on all devices only because none of
them fuses or reorders these operations.
"""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import swap

_EPSILON = 2.0**-52
_MOST_AT_ONCE = 4


@inline
def _squared_norm(system: Array, start: int, stop: int) -> Value:
    total = lanes.f64(0)
    for i in range(start, stop):
        total += system[i] * system[i]
    return total


@inline
def _swap_columns(system: Array, rows: int, columns: int, step: int, pivot: Value) -> None:
    for column in range(step + 1, columns):
        if lanes.some(pivot == column):
            for row in range(rows):
                swap(system, step * rows + row, column * rows + row, pivot == column)


@inline
def _reflect(system: Array, rows: int, width: int, step: int, squared_norm: Value, norms: Array) -> None:
    """Zero column `step` below the diagonal, and note what is left of each later column in `norms`."""
    top = step * rows
    head = system[top + step]
    diagonal = lanes.where(head >= 0, -1.0, 1.0) * lanes.sqrt(squared_norm)
    tau = (diagonal - head) / diagonal
    system[top + step] = diagonal
    for row in range(step + 1, rows):
        system[top + row] /= head - diagonal
    products, values = lanes.local(_MOST_AT_ONCE, np.float64), lanes.local(_MOST_AT_ONCE, np.float64)
    left, bases = lanes.local(_MOST_AT_ONCE, np.float64), lanes.shared(_MOST_AT_ONCE, np.int64)
    # In a large system several columns go at once, to hide the wait for each sum. The last may be done twice.
    at_once = _MOST_AT_ONCE if rows > 16 else 1
    for column in range(step + 1, width, at_once):
        for k in range(at_once):
            bases[k], products[k], left[k] = min(column + k, width - 1) * rows, 0.0, 0.0
        for row in range(step + 1, rows):
            for k in range(at_once):
                products[k] += system[top + row] * system[bases[k] + row]
        for k in range(at_once):
            products[k] = tau * (products[k] + system[bases[k] + step])
            values[k] = system[bases[k] + step] - products[k]
        for k in range(at_once):
            system[bases[k] + step] = values[k]
        for row in range(step + 1, rows):
            for k in range(at_once):
                values[k] = system[bases[k] + row] - products[k] * system[top + row]
            for k in range(at_once):
                system[bases[k] + row] = values[k]
                left[k] += values[k] * values[k]
        for k in range(at_once):
            norms[min(column + k, width - 1)] = left[k]


@inline
def solve_pivoted(system: Array, rows: int, columns: int, sides: int, used_rows: Value, notes: Array) -> None:
    """Solve [A | b] in place: unknown j for side s ends up at `system[(columns + s) * rows + j]`.

    `system` is stored by column, with `sides` right-hand sides after the `columns` of A. All but `used_rows` of its
    rows are zero. Once the largest remaining column is negligible, the remaining unknowns are set to zero.
    `notes` is scratch for `columns + sides` floats: the columns' norms, giving way to the pivots.
    """
    largest = lanes.f64(0)
    for column in range(columns):
        notes[column] = _squared_norm(system, column * rows, (column + 1) * rows)
        largest = lanes.maximum(largest, notes[column])
    negligible = largest * (_EPSILON * _EPSILON) / used_rows

    rank, steps = lanes.i64(0), 0
    for step in range(columns):
        pivot, largest = lanes.f64(step), notes[step]
        for column in range(step + 1, columns):
            pivot = lanes.where(notes[column] > largest, lanes.f64(column), pivot)
            largest = lanes.maximum(notes[column], largest)
        going = (rank == step) & (step < used_rows) & (largest >= negligible * (used_rows - step))
        if not lanes.some(going):
            break
        rank, steps = lanes.where(going, step + 1, rank), step + 1
        notes[step] = lanes.where(going, pivot, lanes.f64(step))
        _swap_columns(system, rows, columns, step, notes[step])
        _reflect(system, rows, columns + sides, step, largest, notes)

    for side in range(columns, columns + sides):
        base = side * rows
        for step in range(steps, columns):
            system[base + step] = 0.0
        for step in range(steps - 1, -1, -1):
            value = system[base + step]
            for column in range(step + 1, steps):
                value -= system[column * rows + step] * system[base + column]
            system[base + step] = lanes.where(step < rank, value / system[step * rows + step], 0.0)
        for step in range(steps - 1, -1, -1):
            for column in range(step + 1, columns):
                swap(system, base + step, base + column, notes[step] == column)
