"""List the footprints that each tile has to blend."""

import numpy as np

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.elementary import absolute, ahead
from gauge3d.render.splats.projection import BOTTOM, HALF_WIDTH, LEAN, LEFT, RIGHT, TILE, TOP, X, Y
from gauge3d.render.tiles import Screen, group_by_tile
from gauge3d.surface.paint import clamp

_ROUNDING = 1e-6  # A bound on the relative error of a footprint's numbers.


def list_by_tile(
    device: Device, footprints: Array, order: Array, screen: Screen, is_open: Array
) -> tuple[Array, Array]:
    """The ranges and the list of `group_by_tile`, for the footprints in `order` and the tiles that are still open."""
    starts, shape = device.zeros(len(order) + 1, np.int64), (footprints, order, screen.columns, is_open)
    device.launch(_list, len(order), *shape, starts, device.empty(0, np.int64), device.empty(0, np.int32))
    starts = starts.cumsum(0)
    count = int(starts[-1])
    tiles, owners = device.empty(count, np.int64), device.empty(count, np.int32)
    if count:
        device.launch(_list, len(order), *shape, starts, tiles, owners)
    return group_by_tile(device, tiles, owners, len(is_open))


@inline
def _columns_in(footprints: Array, splat: int, line: int) -> tuple[int, int]:
    """The first and last column of tiles that a footprint may reach in one line of them."""
    left, right = lanes.f64(footprints[splat, LEFT]), lanes.f64(footprints[splat, RIGHT])
    x, y, lean = lanes.f64(footprints[splat, X]), lanes.f64(footprints[splat, Y]), lanes.f64(footprints[splat, LEAN])
    middle = x + lean * ((line + 0.5) * TILE - 0.5 - y)
    reach = lanes.f64(footprints[splat, HALF_WIDTH]) + absolute(lean) * (TILE / 2)
    reach += 1.0 + _ROUNDING * (reach + absolute(x) + absolute(lean * y))
    return lanes.i64(clamp(middle - reach, left, right)) // TILE, lanes.i64(clamp(middle + reach, left, right)) // TILE


@kernel(grain=2048)
def _list(
    rank: int, footprints: Array, order: Array, columns: int, is_open: Array, starts: Array, tiles: Array, owners: Array
) -> None:
    """Write an entry for each tile that a footprint reaches. Without room for them, only count them."""
    lanes.prefetch(footprints, order[ahead(rank, len(order))])
    splat, place = order[rank], starts[rank] if len(tiles) else 0
    for line in range(lanes.i64(footprints[splat, TOP]) // TILE, lanes.i64(footprints[splat, BOTTOM]) // TILE + 1):
        first, last = _columns_in(footprints, splat, line)
        for tile in range(line * columns + first, line * columns + last + 1):
            if is_open[tile]:
                if len(tiles):
                    tiles[place], owners[place] = tile, splat
                place += 1
    if len(tiles) == 0:
        starts[rank + 1] = place
