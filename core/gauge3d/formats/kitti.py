"""KITTI's scans: x, y, z and reflectance as float32, with no header. nuScenes' `.pcd.bin` adds the ring."""

import numpy as np
from numpy.typing import NDArray

from gauge3d.formats.file import File
from gauge3d.formats.limits import check_points, truncated, unsupported
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.colors import BULK

_SAMPLE = 4096
_FEWEST = 64  # rows from which their width can be told


def parse(file: File) -> PointCloud:
    width = 5 if file.name.lower().endswith(".pcd.bin") else 4
    count, extra = divmod(len(file.content), 4 * width)
    table = file.content[: len(file.content) - extra].view("<f4").reshape(count, width)
    # Codecs name their bitstreams .bin too. Read as floats, those have exponents of every size.
    sample = table[:: count // _SAMPLE + 1 | 1]
    sample = sample[np.isfinite(sample[:, :3]).all(axis=1)]
    sizes = np.abs(sample)
    is_odd = ((sizes > 1e8) | ((sizes > 0) & (sizes < 1e-30))).any(axis=1) | (sample[:, 3] < 0)
    if is_odd.sum() > (1 - BULK) * len(sample) or _repeats_otherwise(table):
        raise unsupported(
            f"not a KITTI scan: it is not rows of {width} float32 values, x, y, z and reflectance first. "
            "If it is a codec's bitstream, decode it first"
        )
    if extra:
        raise truncated(f"its {len(file.content):,} bytes are not a whole number of KITTI points of {4 * width} bytes")
    check_points(count)
    return PointCloud(table[:, :3], reflectance=table[:, 3])


def _repeats_otherwise(table: NDArray[np.float32]) -> bool:
    """Whether the file's rows are of another width, as when x, y and z alone were saved.

    On average a value is nearer to the next in its own column, or with two returns to the one after, than to one in
    another column.
    """
    values, width = table[:_SAMPLE].ravel(), table.shape[1]
    if len(table) < _FEWEST:
        return False

    ceiling = 2 * np.quantile(np.nan_to_num(np.abs(values)), 0.99)  # So that one stray value cannot decide.

    def step(lag: int) -> float:
        return float(np.nan_to_num(np.abs(values[lag:] - values[:-lag]), posinf=0).clip(0, ceiling).mean())

    return 2 * min(map(step, range(3, 8))) < min(step(width), step(2 * width))
