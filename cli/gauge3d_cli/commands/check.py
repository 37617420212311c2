"""`gauge3d check`: compile the kernels ahead, test each device, and print what a bug report needs."""

import argparse
import os
import platform
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from multiprocessing import get_context
from unittest.mock import patch

from llvmlite import binding as llvm

from gauge3d import DeviceError, __version__
from gauge3d.compute import DEVICES, get_device, gpu_count, why_no_gpu
from gauge3d.compute.backends.cpu import cache
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.backends.cpu.levels import own_level
from gauge3d.compute.threads import thread_count
from gauge3d.metrics import METRICS, by_module
from gauge3d.metrics.selfcheck import differences, scores_at_size
from gauge3d.scoring import warm_up
from gauge3d_cli.table import printable

_PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "torch", "numba-cuda", "celery", "redis")
# Those that bear on scoring. Others of ours may hold secrets.
_VARIABLES = ("GAUGE3D_THREADS", "GAUGE3D_CPU_LEVEL", "NUMBA_CACHE_DIR", "NUMBA_BOUNDSCHECK", "CUDA_VISIBLE_DEVICES")
_POINTS = {"cpu": 20_000, "cuda": 900_000}
_LOWER_LEVELS = {"x86-64-v4": "x86-64-v3"}  # A wheel holds both.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="the CPU is always checked (default: auto)")


def run(args: argparse.Namespace) -> int:
    for name, fact in _facts().items():
        print(f"{name}: {printable(fact)}", flush=True)
    faulty = [name for name in dict.fromkeys(["cpu", get_device(args.device).name]) if not _passes(name)]
    if faulty:
        raise DeviceError(f"{' and '.join(faulty)} gave wrong scores; report it with this output", "device_mismatch")
    print("All is well.")
    return 0


def _facts() -> dict[str, str]:
    versions = dict.fromkeys(_PACKAGES, "not installed")
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    shipped = ", ".join(sorted({file.suffix[1:] for file in cache.SHIPPED.glob("*.*")})) or "no level"
    return {
        "gauge3d": __version__,
        "python": f"{platform.python_version()} on {platform.platform()}",
        "packages": ", ".join(f"{package} {text}" for package, text in versions.items()),
        "metrics": ", ".join(f"{name} {metric.version}" for name, metric in METRICS.items()),
        "cpu": f"{llvm.get_host_cpu_name()}, level {own_level()}, {thread_count()} threads",
        "gpu": _describe_gpus() if gpu_count() else f"none, as {why_no_gpu()}",
        "kernels": f"shipped for {shipped}; cached in {' or '.join(map(str, cache.folders()))}",
        "redis": shutil.which("redis-server") or shutil.which("valkey-server") or "not on PATH; `serve` needs it",
        "variables": " ".join(f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ) or "none",
    }


def _describe_gpus() -> str:
    import torch

    cards = [torch.cuda.get_device_properties(number) for number in range(gpu_count())]
    names = [f"{card.name} (compute {card.major}.{card.minor}, {card.total_memory >> 20} MiB)" for card in cards]
    return f"{', '.join(names)}; CUDA {torch.version.cuda}; the first is checked"


def _passes(device: str) -> bool:
    try:
        warm_up(device)
    except DeviceError as error:
        print(f"{device}: FAILED: {error}", flush=True)
        return False
    passed, expected = True, _expected(device)
    for module, metrics in by_module(METRICS).items():
        faults = differences(scores_at_size(get_device(device), module, _POINTS[device]), expected[module])
        print(f"{device}, {' '.join(metrics)}: {'FAILED: ' + '; '.join(faults) if faults else 'ok'}", flush=True)
        passed &= not faults
    return passed


def _expected(device: str) -> dict[str, dict[str, float]]:
    """By module. A GPU must agree with the CPU, and the CPU with one thread, in a lower level if it has one."""
    if device != "cpu":
        return _cpu_scores(_POINTS[device])
    if (lower := _LOWER_LEVELS.get(own_level())) is None:
        return _cpu_scores(_POINTS[device], threads=1)
    with patch.dict(os.environ, GAUGE3D_CPU_LEVEL=lower), ProcessPoolExecutor(1, get_context("spawn")) as other:
        return other.submit(_cpu_scores, _POINTS[device], threads=1).result()


def _cpu_scores(points: int, threads: int | None = None) -> dict[str, dict[str, float]]:
    device = CpuDevice(threads)
    return {module: scores_at_size(device, module, points) for module in by_module(METRICS)}
