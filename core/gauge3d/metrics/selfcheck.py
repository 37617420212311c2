"""Before a process first runs a metric on a GPU, check a tiny sample against the CPU."""

from functools import cache

import numpy as np

from gauge3d.compute import get_device
from gauge3d.compute.device import Device
from gauge3d.errors import DeviceError
from gauge3d.metrics import load_module, options_of
from gauge3d.metrics.samples import sample_runs
from gauge3d.metrics.subject import Subject

_TOLERANCE = 1e-6


def _sample_scores(device: Device, module: str) -> dict[str, float]:
    defaults = {name: option.default for name, option in options_of(module).items()}
    scores: dict[str, float] = {}
    for metrics, first, second in sample_runs(module):
        reference = Subject(first, device)
        prepared = load_module(module)(reference, metrics, defaults)
        scores |= prepared.finish([prepared.score(Subject(second, device, reference.box), metrics)])[0].scores
    return scores


@cache
def check_device(device: Device, module: str) -> None:
    if device.name == "cpu":
        return
    expected, found = (_sample_scores(each, module) for each in (get_device("cpu"), device))
    for key, value in expected.items():
        if not np.isclose(found[key], value, rtol=_TOLERANCE, atol=0):
            raise DeviceError(
                f"the GPU gives {key} = {found[key]} on a sample for which the CPU gives {value}, so it is not used; "
                "check the driver, or choose device 'cpu'",
                "device_mismatch",
            )
