"""The CPU device reuses its memory, and leaves the allocator of the program that imports it alone."""

import ctypes
import platform
import subprocess
import sys
import time

import numpy as np
import pytest

from gauge3d.compute import malloc
from gauge3d.compute.backends.cpu import arena as arena_module
from gauge3d.compute.backends.cpu.arena import Arena


@pytest.fixture
def arena(monkeypatch):
    monkeypatch.setattr(malloc, "keeps_freed_memory", False)
    return Arena(8 << 20)


def test_memory_is_reused_only_when_the_last_view_has_gone(arena):
    first = arena.empty((1000, 100), np.float64)
    address, view = first.ctypes.data, first[5:].view(np.int32).T
    del first
    assert not np.shares_memory(view, arena.empty(100_000, np.int64))
    del view
    assert arena.empty(7 << 20, np.uint8).ctypes.data == address


def test_live_arrays_never_overlap_as_the_arena_grows(arena):
    rng, live = np.random.default_rng(0), {}
    for number in range(300):
        live[slot := rng.integers(12)] = arena.empty(rng.integers(1, 400_000), np.int32)
        live[slot][:] = number
        assert all(array.min() == array.max() for array in live.values())
        assert len({int(array[0]) for array in live.values()}) == len(live)


def test_a_large_array_reuses_the_last_ones_pages_until_the_arena_has_been_idle(arena, monkeypatch):
    monkeypatch.setattr(arena_module, "_IDLE_SECONDS", 0.2)
    kept, large = arena.empty(9 << 20, np.uint8), arena.empty(64 << 20, np.uint8)
    kept[:] = large[:] = 7
    address = large.ctypes.data
    del large
    again = arena.empty(64 << 20, np.uint8)
    assert again.ctypes.data == address
    assert again.min() == 7
    del again
    deadline = time.monotonic() + 30
    while ctypes.c_uint8.from_address(address + (32 << 20)).value and time.monotonic() < deadline:
        time.sleep(0.05)
    assert ctypes.c_uint8.from_address(address + (32 << 20)).value == 0  # A page that was given back reads as zeros.
    assert kept.min() == 7


def test_an_impossible_size_is_a_memory_error(arena):
    with pytest.raises(MemoryError):
        arena.empty(1 << 60, np.uint8)


# With its settings changed, glibc would not give an array of this size a mapping of its own.
PROGRAM = """
import ctypes, numpy as np, gauge3d
cloud = gauge3d.PointCloud(np.random.default_rng(0).random((100, 3), np.float32))
gauge3d.score(cloud, cloud, ["d1"], "cpu")
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
print(bool(ctypes.c_size_t.from_address(libc.malloc(30 << 20) - 8).value & 2))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has these settings")
@pytest.mark.parametrize(("own", "mapped"), [(False, True), (True, False)])
def test_only_gauge3ds_own_processes_change_the_allocator(own, mapped):
    setup = "from gauge3d.compute.malloc import keep_freed_memory; keep_freed_memory()" if own else ""
    assert subprocess.check_output([sys.executable, "-c", setup + PROGRAM], text=True) == f"{mapped}\n"
