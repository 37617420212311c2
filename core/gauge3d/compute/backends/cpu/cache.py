"""Compiled CPU kernels on disk: those that came with the install, and those that were compiled since."""

import fcntl
import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from gauge3d.compute.backends.cpu.levels import own_level, shipped_levels

SHIPPED = Path(__file__).with_name("kernels")
LOCK = "compiling.lock"
# Set by `python -m gauge3d.compiling`, which fills `SHIPPED` for a wheel or an image.
SHIPPING = "GAUGE3D_SHIPPING_KERNELS"

_CHECKSUM = hashlib.sha256().digest_size


def levels_to_compile() -> list[str]:
    return shipped_levels() if SHIPPING in os.environ else [own_level()]


def folders() -> list[Path]:
    """Where a new kernel may be kept, in order of preference."""
    if SHIPPING in os.environ:
        return [SHIPPED]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "gauge3d")]
    own = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gauge3d")  # noqa: PTH111
    return [SHIPPED.with_name("__pycache__"), *([own] if own.is_absolute() else [])]


def read(name: str) -> bytes | None:
    for folder in SHIPPED, *folders():
        with suppress(OSError):
            content = (folder / f"{name}.{own_level()}").read_bytes()
            if hashlib.sha256(content[_CHECKSUM:]).digest() == content[:_CHECKSUM]:  # LLVM would abort on damage.
                return content[_CHECKSUM:]
    return None


def write(name: str, levels: Sequence[str], codes: Sequence[bytes]) -> None:
    """Keep a kernel's code for each level. This processor's goes last, since `read` takes it to stand for all."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for level, code in sorted(zip(levels, codes, strict=True), key=lambda pair: pair[0] == own_level()):
                part = folder / f"{uuid4().hex}.part"
                part.write_bytes(hashlib.sha256(code).digest() + code)
                part.replace(folder / f"{name}.{level}")
            return


@contextmanager
def claim(name: str, wait: bool) -> Iterator[bool]:
    """Keep other processes from compiling this kernel too. Gives whether the cache can be shared with them.

    Without `wait` it raises `BlockingIOError` if one of them is at it. Each kernel has one byte of the lock file.
    """
    with ExitStack() as stack:
        for folder in folders():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context((folder / LOCK).open("ab"))
                fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, zlib.crc32(name.encode()))
            except BlockingIOError:
                raise
            except OSError:
                continue
            yield True
            return
        yield False
