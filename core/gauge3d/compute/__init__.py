"""Devices, and the kernels that run on all of them."""

import ctypes
import logging
from functools import cache
from typing import TYPE_CHECKING

from gauge3d.errors import DeviceError
from gauge3d.options import DEVICES, check_choice

if TYPE_CHECKING:
    from gauge3d.compute.device import Device


def gpu_count() -> int:
    """The number of GPUs that torch can use. Without an NVIDIA driver this does not import torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


@cache
def get_device(name: str) -> "Device":
    """The device of that name. `auto` is the GPU if there is one and the CUDA extra is installed."""
    check_choice("device", name, DEVICES)
    if name == "cpu" or (name == "auto" and not gpu_count()):
        from gauge3d.compute.cpu import CpuDevice

        return CpuDevice() if name == "cpu" else get_device("cpu")
    if not gpu_count():
        raise DeviceError("device 'cuda' was asked for, but torch finds no NVIDIA GPU")
    try:
        import numba_cuda  # noqa: F401
    except ImportError:
        missing = "gauge3d was installed without its `cuda` extra"
        if name == "cuda":
            raise DeviceError(f"device 'cuda' was asked for, but {missing}") from None
        logging.getLogger("gauge3d").warning("There is a GPU, but %s: scoring on the CPU.", missing)
        return get_device("cpu")
    from gauge3d.compute.cuda import CudaDevice

    return CudaDevice() if name == "cuda" else get_device("cuda")
