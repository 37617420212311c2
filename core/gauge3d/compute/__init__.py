"""Devices, and the kernels that run on all of them."""

import ctypes
import logging
import re
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gauge3d.errors import DeviceError, Gauge3dError, check_choice

if TYPE_CHECKING:
    from gauge3d.compute.device import Device

DEVICES = ("auto", "cpu", "cuda")

_CUDA = re.compile(r"CUDA|CudaAPIError|CUBLAS|cusolver")
_OUT_OF_MEMORY = re.compile(r"out.of.memory|ALLOC_FAILED", re.IGNORECASE)
_NO_EXTRA = "gauge3d was installed without its `cuda` extra"


def gpu_count() -> int:
    """The number of GPUs that gauge3d can use. Without an NVIDIA driver this does not import torch."""
    if not (_has_driver() and _has_extra()):
        return 0
    import torch

    return torch.cuda.device_count()


def why_no_gpu() -> str:
    return _NO_EXTRA if _has_driver() and not _has_extra() else "there is no NVIDIA GPU that torch can use"


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _has_extra() -> bool:
    return all(map(find_spec, ("torch", "numba_cuda")))


@cache
def get_device(name: str) -> "Device":
    """The device of that name. `auto` is the GPU if there is one and the CUDA extra is installed."""
    check_choice("device", name, DEVICES)
    if name == "cpu":
        from gauge3d.compute.backends.cpu.device import CpuDevice

        return CpuDevice()
    if name == "auto":
        if why_no_gpu() == _NO_EXTRA:
            logging.getLogger("gauge3d").warning("There is an NVIDIA driver, but %s: scoring on the CPU.", _NO_EXTRA)
        return get_device("cuda" if gpu_count() else "cpu")
    if not gpu_count():
        raise DeviceError(f"device 'cuda' was asked for, but {why_no_gpu()}")
    from gauge3d.compute.backends.cuda.device import CudaDevice

    return CudaDevice()


def is_out_of_memory(error: BaseException) -> bool:
    """Whether less work at a time might succeed. The process is unharmed."""
    return isinstance(error, MemoryError) or (_from_cuda(error) and bool(_OUT_OF_MEMORY.search(str(error))))


def is_device_fault(error: BaseException) -> bool:
    """Whether this is any other CUDA error, after which the process may never use its GPU again."""
    return _from_cuda(error) and not is_out_of_memory(error)


def _from_cuda(error: BaseException) -> bool:
    """torch, Numba and NVIDIA's bindings have no class of errors in common, but all name the library that failed."""
    return not isinstance(error, Gauge3dError) and bool(_CUDA.search(f"{type(error).__name__} {error}"))
