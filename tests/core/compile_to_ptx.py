"""Compile to PTX every kernel that scoring launches, with no GPU, and print what came out as JSON."""

import json
from types import SimpleNamespace

import numba.cuda.dispatcher
import torch
from numba import cuda

from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.backends.cuda.compiler import compile_kernel, map_arrays
from gauge3d.compute.kernel import KERNELS
from tests_support import exercise_kernels

CAPABILITY = (9, 0)
CPU_ONLY = ("gauge3d.formats.", "gauge3d.compute.backends.cpu.")
numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=CAPABILITY)


class Recorder(CpuDevice):
    def launch(self, kernel, count, *arguments):
        launches.setdefault(name(kernel), (kernel, map_arrays(torch.from_numpy, arguments)))
        super().launch(kernel, count, *arguments)


def to_ptx(entry, signature):
    return cuda.compile_ptx(entry, signature, cc=CAPABILITY)[0]


def name(kernel):
    return f"{kernel.body.__module__}.{kernel.body.__name__}"


launches = {}
exercise_kernels(Recorder())
compiled = {kernel: compile_kernel(*launch, to_ptx) for kernel, launch in launches.items()}
on_devices = [name(kernel) for kernel in KERNELS if not name(kernel).startswith(CPU_ONLY)]
print(json.dumps({kernel: compiled.get(kernel) for kernel in on_devices}))
