"""Check a device against the CPU: on a tiny sample before a process first runs a metric on a GPU, or on large ones."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute import get_device
from gauge3d.compute.device import Device
from gauge3d.errors import DeviceError
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics import load_module, options_of
from gauge3d.metrics.samples import sample_runs, sample_scenes
from gauge3d.metrics.subject import Subject

_TOLERANCE = 1e-6


def _scores(device: Device, module: str, runs: Iterable[tuple[list[str], Geometry, Geometry]]) -> dict[str, float]:
    defaults = {name: option.default for name, option in options_of(module).items()}
    scores: dict[str, float] = {}
    for metrics, first, second in runs:
        reference = Subject(first, device)
        prepared = load_module(module)(reference, metrics, defaults)
        scores |= prepared.finish([prepared.score(Subject(second, device, reference.box), metrics)])[0].scores
    return scores


@cache
def check_device(device: Device, module: str) -> None:
    if device.name == "cpu":
        return
    expected, found = (_scores(each, module, sample_runs(module)) for each in (get_device("cpu"), device))
    for key, value in expected.items():
        if not np.isclose(found[key], value, rtol=_TOLERANCE, atol=0):
            raise DeviceError(
                f"the GPU gives {key} = {found[key]} on a sample for which the CPU gives {value}, so it is not used; "
                "check the driver, or choose device 'cpu'",
                "device_mismatch",
            )


def scores_at_size(device: Device, module: str, points: int) -> dict[str, float]:
    """A module's scores on clouds of about so many points, and on meshes of an eleventh as many vertices.

    A fault in how a warp's threads rejoin shows only in many walks of unequal length, and may move few points.
    """
    runs = [(metrics, *_large_pair(small, points)) for metrics, small, _ in sample_runs(module)]
    return _scores(device, module, runs)


def differences(found: dict[str, float], expected: dict[str, float]) -> list[str]:
    """The scores that differ in any bit."""
    return [f"{key} is {found[key]}, not {value}" for key, value in expected.items() if found[key] != value]


def _large_pair(small: Geometry, points: int) -> tuple[Geometry, Geometry]:
    """Like a small sample in its kind and attributes. The cloud's decode is coarse, so that many distances tie."""
    if small.kind == "mesh":
        return sample_mesh(points // 11), sample_mesh(points // 30)
    if small.kind == "splats":
        return sample_scenes((), np.float32, points, 720)
    sample = sample_cloud(points)
    assert sample.colors is not None

    def cloud(points: NDArray[Any], colors: NDArray[Any]) -> PointCloud:
        attributes: dict[str, Any] = {"colors": colors, "normals": points + 1, "reflectance": colors[:, 0]}
        return PointCloud(points, **{name: values for name, values in attributes.items() if small.has(name)})

    return cloud(sample.points, sample.colors), cloud(sample.points // 4 * 4, sample.colors & 0xF0)
