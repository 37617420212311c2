"""`gauge3d demo`: compress a sample object with Draco at several rates and score the decodes through the service."""

import argparse
import sys
import tempfile
from pathlib import Path

import DracoPy
import numpy as np

from gauge3d import Client, PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.sample import sample_cloud
from gauge3d_cli.table import print_results
from gauge3d_service.private_redis import find_redis
from gauge3d_service.supervisor import interrupt_on_termination, run_service
from gauge3d_workers.settings import Settings

POINTS = 200_000
# Bits kept of each coordinate and of each colour channel.
RATES = ((5, 3), (6, 4), (7, 5), (8, 6), (9, 7))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    Settings.add_flags(parser, without=tuple(name for name in Settings.model_fields if name != "device"))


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
        decodes, rates = [], []
        for position_bits, color_bits in RATES:
            bitstream = _compress(cloud, position_bits, color_bits)
            decodes.append(folder / f"draco_p{position_bits}_c{color_bits}.ply")
            write_ply(decodes[-1], _decompress(bitstream, color_bits))
            rates.append(f"{8 * len(bitstream) / len(cloud.points):.2f}")

        print("Starting the service. The first start ever compiles the kernels.", file=sys.stderr)
        settings = Settings(data_dir=folder / "service", port=0, workers=1, device=device)
        with run_service(settings) as url, Client(url) as client:
            print(f"Scoring {len(decodes)} decodes on {url}.", file=sys.stderr)
            results = client.score(reference, decodes)
    print_results(results, {"bits/point": rates})
    return 3 if any(result.error for result in results) else 0


def _compress(cloud: PointCloud, position_bits: int, color_bits: int) -> bytes:
    """Draco quantises positions but codes colours without loss, so their low bits are dropped first."""
    assert cloud.colors is not None
    colors = np.asarray(cloud.colors, np.uint8) >> (8 - color_bits)
    points = np.asarray(cloud.points, np.float32)
    return bytes(DracoPy.encode(points, colors=colors, quantization_bits=position_bits, compression_level=7))


def _decompress(bitstream: bytes, color_bits: int) -> PointCloud:
    decoded = DracoPy.decode(bitstream)
    step = 1 << (8 - color_bits)
    return PointCloud(decoded.points, decoded.colors * step + step // 2)
