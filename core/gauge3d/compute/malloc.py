"""A setting for the processes that are gauge3d's own. A program that imports the library keeps its own settings."""

import ctypes
import platform

KEPT_BYTES, LARGEST_KEPT = 256 << 20, 32 << 20
_SETTINGS = {-1: KEPT_BYTES, -3: LARGEST_KEPT}  # M_TRIM_THRESHOLD, and M_MMAP_THRESHOLD at its most.

keeps_freed_memory = False


def keep_freed_memory() -> None:
    """Have glibc keep freed arrays for the next ones: NumPy's own too, which the CPU device's arena does not hold."""
    global keeps_freed_memory
    if platform.libc_ver()[0] == "glibc":
        keeps_freed_memory = all(ctypes.CDLL(None).mallopt(*setting) for setting in _SETTINGS.items())
