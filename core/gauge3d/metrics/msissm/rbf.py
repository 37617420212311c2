"""Interpolate each patch's values with radial basis functions, and keep five numbers for each value.

Patches whose system may be rank-deficient are picked out by their shape alone, so that every solver hands the same
ones to the pivoted routine.
"""

from functools import partial

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, clear
from gauge3d.compute.math.pivoted import solve_pivoted
from gauge3d.errors import InputError
from gauge3d.metrics.msissm.fused import COORDINATES, KEPT, UNKNOWNS, basis, load_points, solve_fused, squared_distance
from gauge3d.metrics.msissm.patches import PATCH, VALUES
from gauge3d_models.extras import require_torch

_SYSTEM = UNKNOWNS * (UNKNOWNS + VALUES)
_NOTES = UNKNOWNS + VALUES
# Patches thinner than this, or with points closer than this, are pivoted. Rounding takes over well below both.
_THIN, _CLOSE = 0.02, 0.1


def fit_patches(device: Device, patches: Array, solver: str) -> Array:
    """Shape (patches, VALUES, KEPT): a, b, c, d of the linear part, and the mean of |omega|."""
    count = len(patches)
    singular = device.empty(count, np.bool_)
    device.launch(_flag_singular, device.packets(count), patches, singular)
    regular, singular = device.nonzero(~singular), device.nonzero(singular)
    fits = device.empty((count, VALUES, KEPT), np.float64)
    if solver == "qr":
        require_torch("the QR solver", partial(InputError, code="invalid_option"))
        from gauge3d.metrics.msissm.qr import solve_qr

        solve_qr(patches, regular, fits)
    else:
        device.launch(solve_fused, device.packets(len(regular)), patches, regular, fits)
    device.launch(_solve_singular, device.packets(len(singular)), patches, singular, fits)
    return fits


@inline
def _covariance(points: Array, a: int, b: int) -> Value:
    sum_a, sum_b, products = lanes.f64(0), lanes.f64(0), lanes.f64(0)
    for i in range(PATCH):
        u, v = points[3 * i + a] - points[a], points[3 * i + b] - points[b]
        sum_a, sum_b, products = sum_a + u, sum_b + v, products + u * v
    return (products - sum_a * sum_b / PATCH) / PATCH


@inline
def _is_flat(points: Array) -> Value:
    xx, yy, zz = _covariance(points, 0, 0), _covariance(points, 1, 1), _covariance(points, 2, 2)
    xy, xz, yz = _covariance(points, 0, 1), _covariance(points, 0, 2), _covariance(points, 1, 2)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    minors = (yy * zz - yz * yz) + (xx * zz - xz * xz) + (xx * yy - xy * xy)
    trace = xx + yy + zz
    # Within a factor of three, these ratios are the smallest eigenvalue and the middle one.
    return (determinant <= _THIN * _THIN * minors) | (minors <= _THIN * _THIN * trace)


@kernel(grain=64)
def _flag_singular(packet: int, patches: Array, singular: Array) -> None:
    patch = lanes.minimum(lanes.ids(packet), len(patches) - 1)
    points = lanes.local(COORDINATES, np.float64)
    load_points(patches, patch, points)
    closest = lanes.f64(np.inf)
    for i in range(PATCH):
        for j in range(i):
            closest = lanes.minimum(closest, squared_distance(points, i, j))
    singular[patch] = (patches[patch, PATCH - 1, 3] == 0) | (closest < _CLOSE * _CLOSE) | _is_flat(points)


@kernel(grain=2)
def _solve_singular(packet: int, patches: Array, chosen: Array, fits: Array) -> None:
    """The paper's Eq. 14 in absolute coordinates, with its order of rows and columns."""
    patch = chosen[lanes.minimum(lanes.ids(packet), len(chosen) - 1)]
    points = lanes.local(COORDINATES, np.float64)
    system, notes = lanes.roomy(_SYSTEM, np.float64), lanes.local(_NOTES, np.float64)
    load_points(patches, patch, points)
    clear(system, _SYSTEM)
    count = lanes.f64(0)
    for i in range(PATCH):
        present = patches[patch, i, 3]
        count += present
        for j in range(i + 1):
            system[i * UNKNOWNS + j] = system[j * UNKNOWNS + i] = present * basis(points, i, j)
        for column in range(4 + VALUES):
            system[(PATCH + column) * UNKNOWNS + i] = patches[patch, i, column]
        for term in range(4):
            system[i * UNKNOWNS + PATCH + (term + 1) % 4] = patches[patch, i, term]
    solve_pivoted(system, UNKNOWNS, UNKNOWNS, VALUES, count + 4.0, notes)
    for value in range(VALUES):
        solution = (UNKNOWNS + value) * UNKNOWNS
        total = lanes.f64(0)
        for i in range(PATCH):
            total += absolute(system[solution + i])
        for term in range(4):
            fits[patch, value, term] = system[solution + PATCH + term]
        fits[patch, value, 4] = total / count
