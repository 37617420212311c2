"""Sum and maximise the columns of a table in a fixed order, so that every device and thread count agree."""

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, kernel

_ROWS_PER_ITEM = 256


def reduce_columns(device: Device, table: Array, summed: int) -> NDArray[np.float64]:
    """The sums of the first `summed` columns of a float64 table, then the maxima of the others."""
    while len(table) > _ROWS_PER_ITEM:
        shorter = device.empty((-(-len(table) // _ROWS_PER_ITEM), table.shape[1]), np.float64)
        device.launch(_reduce_rows, len(shorter) * table.shape[1], table, summed, shorter)
        table = shorter
    rows = device.download(table)
    return np.concatenate([rows[:, :summed].sum(axis=0), rows[:, summed:].max(axis=0)])


@kernel(grain=1024)
def _reduce_rows(item: int, table: Array, summed: int, shorter: Array) -> None:
    group, column = item // table.shape[1], item % table.shape[1]
    start = group * _ROWS_PER_ITEM
    total = table[start, column]
    for row in range(start + 1, min(start + _ROWS_PER_ITEM, len(table))):
        total = total + table[row, column] if column < summed else max(total, table[row, column])
    shorter[group, column] = total
