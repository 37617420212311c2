"""The ceiling over the perceptual scores: what missing parts, stray points and wrong colours cost.

No rated stimulus has such damage, so no fitted model knows of it. The constants here are chosen, not fitted. Shipped
models are kept under this ceiling, so a change to it needs a new `CEILING` in their header, and new models.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import lanes
from gauge3d.compute.device import Device
from gauge3d.compute.kernel import Array, inline, kernel
from gauge3d.compute.math.vec3 import Vec, dot, minus, row, set_row, times
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.cells import BOX, STEPS_PER_UNIT, Cells, add_cells, frame_of
from gauge3d.spatial.curves import find_runs
from gauge3d.spatial.forest import Forest, build_forest, locate
from gauge3d.spatial.frames import FRAME, MOMENTS, fit_frame
from gauge3d.spatial.nearest import find_nearest

Floats = NDArray[np.float64]

# Each of these alone makes the ceiling 0.5.
_HALF_MISSING, _HALF_FAR, _HALF_STRAY = 0.065, 0.04, 0.02  # Shares.
_HALF_LUMA = 25.0  # Levels of 255.
_HALF_CHROMA, _HALF_CHROMA_SHARE = (1.5, 10.0), 0.5  # Levels: this share of the reference's own, within these bounds.

# Grids, as doublings of the finest one's cell, which is 1/512 of the reference's size.
_CELL_LEVEL = 2
_BLOCK_LEVELS = (4, 5, 6, 7, 8)  # Blocks are the finest of these in which noise cancels,
_BLOCK_POINTS = 200  # which takes about so many points.
# A place begins to count as having nothing near it beyond both a share of the size and some spacings of the points, and
# counts whole at one and a half times that. A hole shows sooner than a surface that has moved as far.
_GAP, _GAP_SPACINGS = 0.01 * BOX, 3.0
_HOLE, _HOLE_SPACINGS = 0.002 * BOX, 2.0
_FAR = 2.0  # Times the gap. What is missing this deep is a lost part, which costs more than a hole.
_MOST_THINNING = 64  # A sparser decode is allowed wider gaps, up to this many times fewer points.
_THIN = 0.3  # A block begins to count as missing where the decode covers under this share of what it covers elsewhere.
_AROUND = 8  # The cells from which the reference's normal, and the spacing of its points, are taken.

_Y, _COUNT, _AREA = 0, 3, 4


class Parts(NamedTuple):
    """The ceiling's `value`, and what it comes from."""

    value: float
    missing: float  # The share of the reference that has nothing, or far too little, near it in the decode.
    missing_far: float  # The share of the reference that is deep in what is missing.
    stray: float  # The share of the decode that has nothing near it in the reference.
    luma: float  # How far the colours of whole regions have shifted: the root mean square, in levels of 255.
    chroma: float


class Damage(NamedTuple):
    """What the ceiling has found in one decode."""

    parts: Parts
    reason: str  # The causes that count, in plain words.
    local: Floats  # For each of the reference's cells, from 0 to 1.
    strays: Floats  # (n, 3): a place in each of the decode's stray cells.


class _Coarse(NamedTuple):
    """The cells of 1/128 of the reference's size: some 15,000 for a scanned figure."""

    fine: Array  # (m, 3) float32: the centroids of the finest cells.
    runs: Array  # (n + 1,) which of those make each cell.
    points: Array  # (n, 3) float32: of those, the one in the middle of each cell.
    keys: Array
    facts: Floats  # (n, 5) on the host: mean Y, Cb and Cr; the numbers of points, and of the fine cells that they fill.


class Ceiling:
    """Get it as `reference.shared(Ceiling)`, and a decode's damage as `distorted.shared(ceiling.measure)`."""

    def __init__(self, reference: Subject) -> None:
        self._device = device = reference.device
        self._frame, self._colored = frame_of(reference.cloud), reference.cloud.has("colors")
        self._own = own = _coarsen(device, reference.cells(self._frame))._replace(fine=None)
        self._counts = own.facts[:, _COUNT].copy()
        self._forest = build_forest(device, own.points, own.keys, [0, len(own.keys)], np.float32)
        keys = device.download(own.keys)
        for level in _BLOCK_LEVELS:
            self._blocks = np.cumsum(np.diff(keys >> 3 * level, prepend=keys[0] >> 3 * level) != 0)
            if (self._blocks[-1] + 1) * _BLOCK_POINTS <= len(reference.cloud):
                break
        colorfulness = math.hypot(*(self._shift(own.facts[:, _Y + channel], self._counts)[0] for channel in (1, 2)))
        self._half_chroma = float(np.clip(_HALF_CHROMA_SHARE * colorfulness, *_HALF_CHROMA))

    def places(self) -> Floats:
        """A place in each of the reference's cells, to which `Damage.local` belongs."""
        return self._placed(self._device.download(self._own.points))

    def measure(self, distorted: Subject) -> Damage:
        device, own, counts = self._device, self._own, self._counts
        cells = distorted.cells(self._frame)
        other = _coarsen(device, cells)
        fine = build_forest(device, other.fine, cells.keys, [0, len(cells.keys)], np.float32)
        (matches, gaps), (homes, offsets) = _match(device, own, fine), _match(device, other, self._forest)
        matches = np.searchsorted(device.download(other.runs), matches, "right") - 1
        # A coarse decode may have kept its duplicate points, but it still fills fewer cells.
        thinning = max(counts.sum() / len(distorted.cloud), own.facts[:, _AREA].sum() / len(cells.keys))
        absent, deep, astray = self._unmatched(gaps, offsets, homes, thinning)
        lost = np.maximum(absent, self._thinness(homes, other.facts[:, _AREA] * (1 - astray)))
        missing, far = (float((counts * share).sum() / counts.sum()) for share in (lost, deep))
        # A fog of single points hides more than its number says, so a cell counts by the root of its points.
        seen = np.sqrt(other.facts[:, _COUNT])
        stray = float((seen * astray).sum() / seen.sum())
        luma = chroma = 0.0
        tint = np.zeros(self._blocks[-1] + 1)
        if self._colored:
            weights = counts * (1 - absent)
            shifts = (other.facts[:, channel][matches] - own.facts[:, channel] for channel in range(_Y, _Y + 3))
            (luma, y), (blue, cb), (red, cr) = (self._shift(shift, weights) for shift in shifts)
            chroma, tint = math.hypot(blue, red), (y / _HALF_LUMA) ** 2 + (cb * cb + cr * cr) / self._half_chroma**2
        costs = {
            f"{_percent(missing)} of the reference has nothing near it in the decode": missing / _HALF_MISSING
            + far / _HALF_FAR,
            f"{_percent(stray)} of the decode is far from the reference": stray / _HALF_STRAY,
            f"whole regions differ in brightness by about {luma:.2g} levels": (luma / _HALF_LUMA) ** 2,
            f"whole regions differ in colour by about {chroma:.2g} levels": (chroma / self._half_chroma) ** 2,
        }
        total = sum(costs.values())
        return Damage(
            Parts(1 / (1 + total), missing, far, stray, luma, chroma),
            " and ".join(cause for cause, cost in costs.items() if cost > total / 5),
            np.maximum(lost, (tint / (1 + tint))[self._blocks]),
            self._placed(device.download(other.points)[astray == 1]) if stray else np.empty((0, 3)),
        )

    def _unmatched(
        self, gaps: Floats, offsets: Floats, homes: NDArray[np.int64], thinning: float
    ) -> tuple[Floats, ...]:
        """From 0 to 1: which of the reference's cells are absent, which deeply so, and which of the decode's stray."""
        gap, offset = (np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) for vectors in (gaps, offsets))
        # In a good decode few cells are far enough from their match for the surface round them to matter.
        gaping, apart = np.flatnonzero(gap > _HOLE), np.flatnonzero(offset > _GAP)
        spacings, normals = self._surface_at(np.concatenate([gaping, homes[apart]]))
        spacings *= math.sqrt(min(max(thinning, 1), _MOST_THINNING))
        allowed, holes = np.maximum(_GAP_SPACINGS * spacings, _GAP), np.maximum(_HOLE_SPACINGS * spacings, _HOLE)
        absent, deep, astray, n = np.zeros(len(gap)), np.zeros(len(gap)), np.zeros(len(offset)), len(gaping)
        gap, across = gap[gaping], np.abs(np.einsum("ij,ij->i", gaps[gaping], normals[:n]))
        along = np.sqrt(np.maximum(gap * gap - across * across, 0)) - across
        absent[gaping] = _beyond(np.maximum(gap / allowed[:n], along / holes[:n]))
        deep[gaping], astray[apart] = _beyond(gap / allowed[:n] / _FAR), _beyond(offset[apart] / allowed[n:])
        return absent, deep, astray

    def _surface_at(self, cells: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """The spacing of the reference's points, and its normal, at some of its cells."""
        device = self._device
        found = device.empty(len(cells), np.float64), device.empty((len(cells), 3), np.float64)
        given = device.upload(cells), self._forest, device.upload(self._counts)
        device.launch(_describe_surface, device.packets(len(cells)), *given, *found)
        return device.download(found[0]), device.download(found[1])

    def _thinness(self, homes: NDArray[np.int64], areas: Floats) -> Floats:
        """For each cell, from 0 to 1: how much less of its block the decode covers than is usual where it lies."""
        whole = np.bincount(self._blocks, self._own.facts[:, _AREA])
        covered = np.bincount(self._blocks[homes], areas, len(whole))
        usual = min((covered * covered / whole).sum() / max(covered.sum(), 1), 1)
        # Where only a few cells are to be expected, chance may leave none.
        return np.asarray(np.clip(1 - (covered + 2) / np.maximum(_THIN * usual * whole, 1), 0, 1)[self._blocks])

    def _shift(self, values: Floats, weights: Floats) -> tuple[float, Floats]:
        """The root mean square of the blocks' means of some signed values, and those means."""
        totals = np.bincount(self._blocks, weights)
        means = np.bincount(self._blocks, weights * values) / np.maximum(totals, 1e-9)
        return math.sqrt((totals * means * means).sum() / max(totals.sum(), 1e-9)), means

    def _placed(self, points: NDArray[Any]) -> Floats:
        return points.astype(np.float64) * (self._frame.side / BOX) + self._frame[:3]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 else f"{share:.1%}"


def _beyond(ratios: Floats) -> Floats:
    return np.asarray(np.clip(2 * ratios - 2, 0, 1))


def _coarsen(device: Device, cells: Cells) -> _Coarse:
    runs = find_runs(device, cells.keys, _CELL_LEVEL)
    count = len(runs) - 1
    places = device.empty((len(cells.keys), 3), np.float32), runs, device.empty((count, 3), np.float32)
    coarse = _Coarse(*places, device.empty(count, np.int64), device.empty((count, _AREA + 1), np.float64))
    device.launch(_describe_cells, count, cells, coarse)
    return coarse._replace(facts=device.download(coarse.facts))


def _match(device: Device, source: _Coarse, target: Forest) -> tuple[NDArray[np.int64], Floats]:
    """The target's nearest point to each source cell, and the offset from it."""
    count = len(source.keys)
    found = device.empty(count, np.int64), device.empty((count, 3), np.float64)
    device.launch(_find_matches, device.packets(count), source.points, source.keys, target, *found)
    return device.download(found[0]), device.download(found[1])


@inline
def _centroid(x: int, y: int, z: int, count: int) -> Vec:
    return times((lanes.f64(x), lanes.f64(y), lanes.f64(z)), 1 / (STEPS_PER_UNIT * count))


@kernel(grain=1024)
def _describe_cells(cell: int, cells: Cells, coarse: _Coarse) -> None:
    start, stop, sums, totals = coarse.runs[cell], coarse.runs[cell + 1], cells.sums, lanes.shared(7, np.int64)
    add_cells(sums, start, stop, totals)
    middle, chosen, least = _centroid(totals[0], totals[1], totals[2], totals[6]), start, np.inf
    for i in range(start, stop):
        centroid = _centroid(sums[i, 0], sums[i, 1], sums[i, 2], sums[i, 6])
        set_row(coarse.fine, i, centroid)
        distance = dot(minus(centroid, middle), minus(centroid, middle))
        chosen, least = lanes.where(distance < least, i, chosen), lanes.minimum(least, distance)
    set_row(coarse.points, cell, row(coarse.fine, chosen))
    red, green, blue = totals[3] / totals[6], totals[4] / totals[6], totals[5] / totals[6]
    luma, facts = 0.2126 * red + 0.7152 * green + 0.0722 * blue, coarse.facts
    facts[cell, _Y], facts[cell, _Y + 1], facts[cell, _Y + 2] = luma, (blue - luma) / 1.8556, (red - luma) / 1.5748
    facts[cell, _COUNT], facts[cell, _AREA], coarse.keys[cell] = totals[6], stop - start, cells.keys[chosen]


@kernel(grain=64)
def _describe_surface(
    packet: int, cells: Array, forest: Forest, counts: Array, spacings: Array, normals: Array
) -> None:
    """Round each cell: the usual distance between the points, were they spread over a disc; and the normal."""
    i = lanes.minimum(lanes.ids(packet), len(cells) - 1)
    cell = cells[i]
    place, nearest = row(forest.points, cell), lanes.local(_AROUND, np.int64)
    find_nearest(forest, 0, place, lanes.first(cell), _AROUND, None, nearest)
    points, reach = lanes.f64(0), lanes.f64(0)
    for rank in range(min(_AROUND, len(counts))):
        offset = minus(place, row(forest.points, nearest[rank]))
        points, reach = points + counts[nearest[rank]], lanes.f64(dot(offset, offset))
    moments, frame = lanes.local(MOMENTS, np.float64), lanes.local(FRAME, np.float64)
    fit_frame(forest.points, place, nearest, 0, _AROUND, moments, frame)
    spacings[i] = lanes.sqrt(math.pi * reach / points)
    set_row(normals, i, (frame[0], frame[1], frame[2]))


@kernel(grain=128)
def _find_matches(packet: int, queries: Array, keys: Array, forest: Forest, matches: Array, offsets: Array) -> None:
    cell = lanes.minimum(lanes.ids(packet), len(queries) - 1)
    place, nearest = row(queries, cell), lanes.local(1, np.int64)
    find_nearest(forest, 0, place, locate(forest, 0, keys[lanes.first(cell)]), 1, None, nearest)
    matches[cell] = nearest[0]
    set_row(offsets, cell, minus(place, row(forest.points, nearest[0])))
