"""Print, as JSON, the numbers that the CPU gives and those that the CUDA launchers give in Numba's simulator."""

import json

from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.backends.cuda.compiler import SIMULATED
from gauge3d.compute.backends.cuda.device import CudaDevice
from tests_support import exercise_kernels

assert SIMULATED
print(json.dumps([exercise_kernels(device, 64) for device in (CpuDevice(), CudaDevice())]))
