"""Lightness in the LAB2000HL space, which is all of its colour that the PCQM score uses."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.lanes import Value

_SRGB = np.arange(256) / 255
_LINEAR = np.where(_SRGB <= 0.0404482362771076, _SRGB / 12.92, ((_SRGB + 0.055) / 1.055) ** 2.4)
_ORDER = 16
_NODES, _WEIGHTS = (tuple(values.tolist()) for values in np.polynomial.legendre.leggauss(_ORDER))


def lightness(device: Device, colors: Array, order: Array) -> Array:
    """The lightness of `colors[order]`, from 0 to 75.15."""
    values = device.empty(len(order), np.float64)
    device.launch(_lightness, device.packets(len(order)), colors, order, device.upload(_LINEAR), values)
    return values


@inline
def _cube_root(value: Value) -> Value:
    """For values from 0.008 to 1."""
    root = lanes.sqrt(lanes.sqrt(value))
    root *= lanes.sqrt(lanes.sqrt(root))
    for _ in range(3):
        root = (2.0 * root + value / (root * root)) * (1 / 3)
    return root


@inline
def _uniform(offset: Value) -> Value:
    """The integral of CIEDE2000's lightness weight from L = 50 to 50 + offset, by Gauss-Legendre quadrature."""
    total = lanes.f64(0)
    for node in range(_ORDER):
        t = 0.5 * (_NODES[node] + 1.0) * offset
        root = lanes.sqrt(20.0 + t * t)
        total += _WEIGHTS[node] * root / (root + 0.015 * t * t)
    return 0.5 * offset * total


@kernel(grain=1024)
def _lightness(packet: int, colors: Array, order: Array, linear: Array, values: Array) -> None:
    i = lanes.minimum(lanes.ids(packet), len(order) - 1)
    j = order[i]
    y = 0.212586 * linear[colors[j, 0]] + 0.71517 * linear[colors[j, 1]] + 0.0722005 * linear[colors[j, 2]]
    compressed = lanes.where(y > 0.008856, _cube_root(lanes.maximum(y, 0.008)), 841 / 108 * y + 4 / 29)
    values[i] = _uniform(116.0 * compressed - 66.0) + _uniform(50.0)
