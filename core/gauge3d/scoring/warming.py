"""Run every kernel once, on small samples."""

import numpy as np

from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu import scouts
from gauge3d.formats.file import File, parse
from gauge3d.geometry.base import Box
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics import METRICS, by_module
from gauge3d.metrics.samples import sample_meshes, sample_runs
from gauge3d.options import OPTIONS
from gauge3d.scoring.scorer import score

# Text, and binary records of unequal length, which are the two kinds of file that kernels read.
_SAMPLE_FILES = (
    b"0 0 0\n",
    b"ply\nformat binary_little_endian 1.0\nelement vertex 2\nproperty char x\nproperty char y\nproperty char z\n"
    b"property list char char tags\nend_header\n\0\0\0\0\0\0\0\1\0",
)


def warm_up(device: str = "auto") -> None:
    """Compile the kernels, or load them from the cache, so that no later call waits for that."""
    from gauge3d.formats.video import rgb_from_yuv
    from gauge3d.metrics.mpeg.peak import spacing_range
    from gauge3d.render.cameras import cameras_around
    from gauge3d.render.raster import draw
    from gauge3d.render.tiles import model_of
    from gauge3d.spatial.index import index_points
    from gauge3d.spatial.lexical import lexical_order
    from gauge3d.surface.painted import Surface

    scouts.expect(by_module(METRICS), ["float32", "float64"])
    for content in _SAMPLE_FILES:
        parse(File(np.frombuffer(content, np.uint8), "sample"))
    rgb_from_yuv(np.zeros((1, 1), np.uint8), np.zeros((2, 1, 1), np.uint8))
    for dtype in np.float32, np.float64:
        for module in by_module(METRICS):
            for metrics, reference, distorted in sample_runs(module, dtype):
                score(reference, distorted, metrics, device, any_frame=True)
        score(*sample_meshes((), dtype), ["d2"], device, any_frame=True)  # Point metrics sample a mesh first.
    ball = sample_cloud(6000)  # A decode that has collapsed takes other kernels, if it is large enough.
    score(ball, PointCloud(ball.points / 1000, ball.colors), ["d1", "pcqm"], device)
    small = sample_mesh(200)
    score(small, small, ["tpdmvs"], device, saliency=OPTIONS["saliency"].choices)
    cpu = get_device("cpu")  # Error maps are drawn there.
    draw(cpu, model_of(Surface(cpu, small)), cameras_around(small.box(), 8, 2)[0])
    scattered = np.random.default_rng(0).random((9, 3)) * (1e-9, 1, 1)  # `gauge` sorts only larger clouds like this.
    lexical_order(get_device(device), get_device(device).upload(scattered), Box(np.zeros(3), np.ones(3)))
    spacing_range(get_device(device), index_points(get_device(device), small.points)[0].forest)
