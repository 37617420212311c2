"""The 45 features: how far each patch's coefficients have moved, averaged over the anchors."""

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel
from gauge3d.compute.math.reduce import reduce_columns
from gauge3d.metrics.msissm.fused import KEPT
from gauge3d.metrics.msissm.patches import VALUES
from gauge3d.metrics.msissm.voxels import SCALES

FEATURES = VALUES * SCALES * KEPT


def compare_fits(device: Device, reference: Array, distorted: Array) -> NDArray[np.float64]:
    """Shape (clouds, FEATURES), by value, then scale, then coefficient. `distorted` holds each cloud's fits in turn."""
    table = anchor_features(device, reference, distorted)
    totals = reduce_columns(device, table, table.shape[1]).reshape(-1, FEATURES + 1)
    return totals[:, :FEATURES] / totals[:, FEATURES:]


def anchor_features(device: Device, reference: Array, distorted: Array) -> Array:
    """A row for each anchor. For each cloud it has the features and a 1; or all zeros, if any is not finite."""
    anchors, clouds = len(reference) // SCALES, len(distorted) // len(reference)
    table = device.empty((anchors, clouds * (FEATURES + 1)), np.float64)
    device.launch(_differences, anchors * clouds, reference, distorted, table)
    return table


@kernel(grain=1024)
def _differences(item: int, reference: Array, distorted: Array, table: Array) -> None:
    anchors = len(table)
    cloud, anchor = item // anchors, item % anchors
    start, total = cloud * (FEATURES + 1), 0.0
    for value in range(VALUES):
        for scale in range(SCALES):
            patch = scale * anchors + anchor
            for term in range(KEPT):
                a, b = reference[patch, value, term], distorted[cloud * len(reference) + patch, value, term]
                difference = abs(a - b) / (max(abs(a), abs(b)) + 1e-5)
                table[anchor, start + (value * SCALES + scale) * KEPT + term] = difference
                total += difference
    table[anchor, start + FEATURES] = 1.0
    if not total < np.inf:
        for column in range(FEATURES + 1):
            table[anchor, start + column] = 0.0
