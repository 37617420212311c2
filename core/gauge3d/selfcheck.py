"""Before a process first runs a metric on a GPU, check a tiny sample against the CPU."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.cloud import PointCloud
from gauge3d.compute import get_device
from gauge3d.compute.device import Device
from gauge3d.errors import DeviceError
from gauge3d.mesh import Mesh
from gauge3d.metrics import METRICS, by_module, load_module
from gauge3d.metrics.base import Measurement, Subject
from gauge3d.options import Options
from gauge3d.sample import sample_cloud, sample_mesh

_TOLERANCE = 1e-6


def sample_clouds(single_precision: bool = True) -> tuple[PointCloud, PointCloud]:
    """A small object with flat and curved parts, and a coarser copy; between them they reach every kernel."""
    sample = sample_cloud(1500)
    assert sample.colors is not None
    points: NDArray[Any] = sample.points.astype(np.float32 if single_precision else np.float64)
    points[0] = 200  # A far point shrinks the object in its box, until its points are as dense as a real scan's.
    points[1:20] = points[20] + 1e-6 * np.arange(19)[:, None]  # These share a cell of the index.
    reference = PointCloud(points, sample.colors, reflectance=sample.colors[:, 0])
    colors = sample.colors[::2] & 0xF0
    return reference, PointCloud(points[::2] + 0.25, colors, reflectance=colors[:, 0])


def sample_meshes(single_precision: bool = True) -> tuple[Mesh, Mesh]:
    """A small object and a coarser copy, in a box so large that they give few samples."""
    meshes = []
    for vertices in (4000, 900):
        sample = sample_mesh(vertices)
        points = np.vstack([sample.points, np.eye(3) + 40]).astype(np.float32 if single_precision else np.float64)
        meshes.append(Mesh(points, np.vstack([sample.faces, len(sample) + np.arange(3)])))
    return meshes[0], meshes[1]


def measure_sample(device: Device, module: str) -> Measurement:
    metrics = by_module(METRICS)[module]
    pair = sample_meshes() if "faces" in METRICS[metrics[0]].needs else sample_clouds()
    reference = Subject(pair[0], device)
    distorted = Subject(pair[1], device, reference.box)
    prepared = load_module(module)(reference, metrics, Options())
    return prepared.finish([prepared.score(distorted, metrics)])[0]


@cache
def check_device(device: Device, module: str) -> None:
    if device.name == "cpu":
        return
    expected, found = (measure_sample(each, module).scores for each in (get_device("cpu"), device))
    for key, value in expected.items():
        if not np.isclose(found[key], value, rtol=_TOLERANCE, atol=0):
            raise DeviceError(
                f"the GPU gives {key} = {found[key]} on a sample for which the CPU gives {value}, so it is not used; "
                "check the driver, or choose device 'cpu'",
                "device_mismatch",
            )
