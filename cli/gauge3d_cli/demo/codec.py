"""The demo's codec, as a program. Draco quantises positions but codes colours without loss, so their low bits go first.

codec.py encode CLOUD BITSTREAM COLOR_BITS POSITION_BITS LEVEL
codec.py decode BITSTREAM CLOUD COLOR_BITS
"""

import sys
from pathlib import Path

import DracoPy
import numpy as np

import gauge3d
from gauge3d.formats.ply import write_ply


def encode(source: Path, target: Path, color_bits: int, position_bits: int, level: int) -> None:
    cloud = gauge3d.read(source)
    points, colors = np.asarray(cloud.points, np.float32), np.asarray(cloud.colors, np.uint8) >> (8 - color_bits)
    target.write_bytes(DracoPy.encode(points, colors=colors, quantization_bits=position_bits, compression_level=level))


def decode(source: Path, target: Path, color_bits: int) -> None:
    decoded, step = DracoPy.decode(source.read_bytes()), 1 << (8 - color_bits)
    write_ply(target, gauge3d.PointCloud(decoded.points, decoded.colors * step + step // 2))


if __name__ == "__main__":
    stage, source, target, *numbers = sys.argv[1:]
    (encode if stage == "encode" else decode)(Path(source), Path(target), *map(int, numbers))
