"""One piece of work through the library, the command and REST, with nothing cached but the compiled kernels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import gauge3d
from benchmarks.measure import COMMAND, process
from gauge3d.formats.ply import write_ply
from gauge3d_service.supervisor import run_service
from gauge3d_workers.settings import Settings


def settings_for(folder: Path, device: str) -> Settings:
    return Settings(data_dir=folder / "service", port=0, workers=1, log_level="warning", device=device)


@contextmanager
def service(folder: Path, device: str) -> Iterator[gauge3d.Client]:
    with run_service(settings_for(folder, device)) as url, gauge3d.Client(url) as client:
        yield client


def mark_as_new(path: Path) -> None:
    """Give a file that `with_marker` wrote a hash that no server has seen."""
    with path.open("r+b") as file:
        file.seek(file.read(1024).index(b"comment ") + len(b"comment "))
        file.write(uuid4().hex.encode())


def with_marker(source: Path, target: Path) -> Path:
    """Copy a PLY file, adding a comment for `mark_as_new` to rewrite."""
    target.write_bytes(source.read_bytes().replace(b"1.0\n", b"1.0\ncomment " + b"0" * 32 + b"\n", 1))
    return target


def write_marked(path: Path, geometry: gauge3d.PointCloud | gauge3d.Mesh) -> Path:
    write_ply(path, geometry)
    return with_marker(path, path)


def through_each(
    pair: Sequence[Path], metrics: Sequence[str], device: str, client: gauge3d.Client
) -> dict[str, Callable[[], object]]:
    """`pair` are files from `with_marker`. REST includes hashing and uploading both."""

    def over_rest() -> None:
        for path in pair:
            mark_as_new(path)
        (result,) = client.score(pair[0], pair[1:], gauge3d.Options(metrics))
        assert result.error is None, result.error

    flags = [f"--metric={metric}" for metric in metrics]
    return {
        "library": lambda: gauge3d.score(pair[0], pair[1], metrics, device),
        "command": process([COMMAND, "score", *pair, "--device", device, *flags]),
        "REST": over_rest,
    }
