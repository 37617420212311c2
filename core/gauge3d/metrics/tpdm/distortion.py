"""TPDM's local distortion: how far the curvature tensor has turned and changed, weighted by smoothness."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, angle
from gauge3d.compute.math.vec3 import Vec, cross, dot, length, minus, pick, row
from gauge3d.geometry.strays import few_of
from gauge3d.spatial.index import build_index
from gauge3d.spatial.ties import find_ties
from gauge3d.surface.closest import closest_points
from gauge3d.surface.curvature import Curvatures, principal_curvatures
from gauge3d.surface.saliency.basis import unit_range
from gauge3d.surface.topology import Surface, around, connect
from gauge3d.surface.weld import Welded

RADIUS = 0.005  # Of the tensor's window, in diagonals.
_EPSILON = 0.05  # Of the mean curvature, which counts as at least 1 / diagonal.
_VAGUE = 0.05  # Of epsilon: where the two curvatures differ by less, their directions are arbitrary.
_ANY_TURN = np.pi / 8  # The mean angle from an arbitrary direction to the nearer of two at right angles.
_BESIDE = 0.2 * RADIUS  # A vertex of the decode this near to one of the reference may be its counterpart.
_FLUKE = 0.1  # A lone distortion up to this may be a fluke. One of twice as much counts in full.
_LEAST_COTANGENT, _MOST_COTANGENT = 1e-3, 1e3


class Tensors(NamedTuple):
    """What TPDM needs of the reference."""

    points: Array
    curvatures: Curvatures
    weights: Array  # the two roughness weights, multiplied
    epsilon: float


class _Matches(NamedTuple):
    """The decode, and where each vertex of the reference meets it."""

    points: Array
    triangles: Array
    faces: Array  # that of the closest point
    weights: Array  # (n, 3) its corners' shares in that point
    vertices: Array  # (1, n) the nearest


def prepare_tensors(device: Device, mesh: Welded, surface: Surface) -> Tensors:
    curvatures = principal_curvatures(device, mesh, surface, RADIUS)
    epsilon = _EPSILON * max(float(device.download(curvatures.least + curvatures.most).mean()) / 2, 1.0)
    roughness = device.empty((2, len(mesh.points)), np.float64)
    device.launch(_measure_roughness, device.packets(len(mesh.points)), surface, curvatures, epsilon, roughness)
    by_direction, by_amplitude = (1 - 0.9 * unit_range(values) for values in device.download(roughness))
    return Tensors(mesh.points, curvatures, device.upload(by_direction * by_amplitude), epsilon)


def local_distortion(device: Device, reference: Tensors, distorted: Welded) -> Array:
    curvatures = principal_curvatures(device, distorted, connect(device, distorted), RADIUS)
    vertices = build_index(device, distorted.points, distorted.keys, distorted.grid)
    nearest = find_ties(device, reference.points, vertices, most=1).members
    matches = _Matches(distorted.points, distorted.faces, *closest_points(device, reference.points, distorted), nearest)
    values = device.empty(len(reference.points), np.float64)
    device.launch(_compare, device.packets(len(values)), reference, curvatures, matches, values)
    return device.upload(_temper_flukes(device.download(values)))


def _temper_flukes(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bring the few highest values down to the next, unless they are high enough for real damage, such as a spike.

    Where sharp bends cancel, a vertex is far more sensitive than any other. Under slight damage it would decide the
    pooled score alone, by the chance of how its neighbours happened to be rounded.
    """
    rank = len(values) - 1 - few_of(len(values))
    usual = np.partition(values, rank)[rank]
    highest = np.flatnonzero(values > usual)
    values[highest] = usual + (values[highest] - usual) * np.clip(values[highest] / _FLUKE - 1, 0, 1)
    return values


@inline
def _certainty(curvatures: Curvatures, vertex: Value, epsilon: float) -> Value:
    """Near 1 where a vertex has principal directions, and 0 where it is flat or spherical."""
    gap = (curvatures.most[vertex] - curvatures.least[vertex]) / (_VAGUE * epsilon)
    return gap * gap / (gap * gap + 1.0)


@inline
def _turn_in_plane(direction: Vec, along: Vec, across: Vec) -> Value:
    """The unsigned angle from `along` to a direction's shadow on the plane of `along` and `across`."""
    return angle(absolute(dot(direction, across)), absolute(dot(direction, along)) + 1e-12)


@kernel(grain=64)
def _measure_roughness(packet: int, surface: Surface, curvatures: Curvatures, epsilon: float, out: Array) -> None:
    """How much the neighbours' directions scatter, and how far their mean amplitude is from the vertex's own."""
    vertex = lanes.minimum(lanes.ids(packet), len(surface.points) - 1)
    least, most = row(curvatures.least_directions, vertex), row(curvatures.most_directions, vertex)
    amplitude, sure = (
        0.5 * (curvatures.least[vertex] + curvatures.most[vertex]),
        _certainty(curvatures, vertex, epsilon),
    )
    first, count = surface.fans[vertex], surface.fans[vertex + 1] - surface.fans[vertex]
    weighted = total = 0.0 * amplitude
    sums = total, total, total, total
    for step in range(lanes.first(lanes.greatest(count))):
        _, b, c = around(surface.faces, surface.corners[first + lanes.minimum(step, count - 1)])
        for neighbor, opposite in ((b, c), (c, b)):
            apex = row(surface.points, opposite)
            u, v = minus(row(surface.points, vertex), apex), minus(row(surface.points, neighbor), apex)
            cotangent = lanes.minimum(lanes.maximum(dot(u, v) / length(cross(u, v)), _LEAST_COTANGENT), _MOST_COTANGENT)
            cotangent = lanes.where(step < count, cotangent, 0.0)
            weighted += cotangent * 0.5 * (curvatures.least[neighbor] + curvatures.most[neighbor])
            total += cotangent
        certainty = lanes.where(step < count, sure * _certainty(curvatures, b, epsilon), 0.0)
        one = certainty * _turn_in_plane(row(curvatures.least_directions, b), least, most)
        two = certainty * _turn_in_plane(row(curvatures.most_directions, b), most, least)
        sums = sums[0] + one, sums[1] + one * one, sums[2] + two, sums[3] + two * two
    out[0, vertex] = _deviation(sums[0], sums[1], count) + _deviation(sums[2], sums[3], count)
    out[1, vertex] = absolute(weighted / total - amplitude) / (amplitude + epsilon)


@inline
def _deviation(total: Value, squares: Value, count: Value) -> Value:
    return lanes.sqrt(lanes.maximum(squares / count - (total / count) * (total / count), 0.0))


@inline
def _change(direction: Vec, amplitude: Value, other: Curvatures, vertex: Value, sure: Value, epsilon: float) -> Value:
    """The turn to the nearer of another vertex's two directions, times the contrast with that one's amplitude."""
    least, most = row(other.least_directions, vertex), row(other.most_directions, vertex)
    to_least = absolute(dot(direction, least)) >= absolute(dot(direction, most))
    nearer, partner = pick(to_least, least, most), lanes.where(to_least, other.least[vertex], other.most[vertex])
    turn = angle(length(cross(direction, nearer)), absolute(dot(direction, nearer)))
    return (sure * turn + (1.0 - sure) * _ANY_TURN) * absolute(amplitude - partner) / (amplitude + partner + epsilon)


@inline
def _difference(own: Curvatures, i: Value, other: Curvatures, j: Value, epsilon: float) -> Value:
    sure = _certainty(own, i, epsilon) * _certainty(other, j, epsilon)
    change = _change(row(own.least_directions, i), own.least[i], other, j, sure, epsilon)
    return change + _change(row(own.most_directions, i), own.most[i], other, j, sure, epsilon)


@kernel(grain=256)
def _compare(packet: int, reference: Tensors, other: Curvatures, matches: _Matches, out: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(out) - 1)
    own, epsilon, total = reference.curvatures, reference.epsilon, lanes.f64(0)
    nearest = lanes.i64(matches.vertices[0, i])
    apart = lanes.minimum(length(minus(row(reference.points, i), row(matches.points, nearest))) / _BESIDE, 1.0)
    for corner in range(3):
        j = matches.triangles[matches.faces[i], corner]
        total += matches.weights[i, corner] * _difference(own, i, other, j, epsilon)
        apart = lanes.where((j == nearest) & (matches.weights[i, corner] > 0.9), 1.0, apart)
    # Where a surface touches itself, the closest point may be on the wrong sheet, and on a sliver it may be far from
    # every corner. The right counterpart is then a vertex just beside this one, which fits better.
    if lanes.some(apart < 1):
        total -= (1 - apart * apart) * lanes.maximum(total - _difference(own, i, other, nearest, epsilon), 0.0)
    out[i] = reference.weights[i] * total * (2 / np.pi)
