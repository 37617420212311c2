"""`gauge3d demo`: compress a sample object with two settings of Draco, and compare them through the service."""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path

import DracoPy
import numpy as np

from gauge3d import Client, PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d.sweep.plan import Row
from gauge3d_cli.commands.sweep import present
from gauge3d_cli.outputs import add_out_flag, report_problems
from gauge3d_service.private_redis import find_redis
from gauge3d_service.supervisor import interrupt_on_termination, run_service
from gauge3d_workers.settings import Settings

POINTS = 200_000
# Bits kept of each coordinate and of each colour channel.
RATES = ((5, 3), (6, 4), (7, 5), (8, 6), (9, 7))
# Draco's compression levels. The first is the anchor.
CODECS = {"draco-fast": 1, "draco-best": 10}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Settings.add_flags(parser, without=tuple(name for name in Settings.model_fields if name != "device"))
    add_out_flag(parser)


def run(args: argparse.Namespace) -> int:
    device = Settings.load(args).device
    find_redis()
    interrupt_on_termination()
    with tempfile.TemporaryDirectory(prefix="gauge3d-demo-") as name:
        folder = Path(name)
        cloud = sample_cloud(POINTS)
        reference = folder / "sample.ply"
        write_ply(reference, cloud)
        print(f"Compressing a sample of {len(cloud.points):,} points with Draco.", file=sys.stderr)
        rows = []
        for (codec, level), (position_bits, color_bits) in product(CODECS.items(), RATES):
            bitstream, rate = _compress(cloud, position_bits, color_bits, level), f"p{position_bits}c{color_bits}"
            write_ply(decode := folder / f"{codec}_{rate}.ply", _decompress(bitstream, color_bits))
            rows.append(Row("sample", codec, rate, reference, decode, len(bitstream)))

        print("Starting the service. The first start ever compiles the kernels.", file=sys.stderr)
        settings = Settings(data_dir=folder / "service", port=0, workers=1, device=device, log_level="warning")
        with run_service(settings) as url, Client(url) as client:
            print(f"Scoring {len(rows)} decodes on {url}.", file=sys.stderr)
            results = client.sweep(rows)
    return report_problems(present(results, args.out))


def _compress(cloud: PointCloud, position_bits: int, color_bits: int, level: int) -> bytes:
    """Draco quantises positions but codes colours without loss, so their low bits are dropped first."""
    assert cloud.colors is not None
    colors = np.asarray(cloud.colors, np.uint8) >> (8 - color_bits)
    points = np.asarray(cloud.points, np.float32)
    return bytes(DracoPy.encode(points, colors=colors, quantization_bits=position_bits, compression_level=level))


def _decompress(bitstream: bytes, color_bits: int) -> PointCloud:
    decoded = DracoPy.decode(bitstream)
    step = 1 << (8 - color_bits)
    return PointCloud(decoded.points, decoded.colors * step + step // 2)
