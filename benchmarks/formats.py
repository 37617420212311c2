"""Reading a generated cloud or mesh from each format, beside other Python libraries.

A library's time is that of its own call alone. gauge3d's includes checking the arrays and bringing them to one form.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from tests.formats import writers

import gauge3d
from benchmarks.measure import medians, milliseconds, print_rows

Reader = Callable[[ModuleType, Path], object]


def _open3d(open3d: ModuleType, path: Path) -> object:
    is_mesh = "mesh" in path.stem or path.suffix == ".stl"
    if is_mesh:
        return open3d.io.read_triangle_mesh(str(path))
    return open3d.io.read_point_cloud(str(path), format="xyzrgb" if path.suffix == ".xyz" else "auto")


def _numpy(numpy: ModuleType, path: Path) -> object:
    if path.suffix == ".bin":
        return numpy.fromfile(path, "<f4").reshape(-1, 4)
    return dict(numpy.load(path)) if path.suffix == ".npz" else numpy.load(path)


def _pandas(pandas: ModuleType, path: Path) -> object:
    if path.suffix == ".csv":
        return pandas.read_csv(path)
    return pandas.read_csv(path, sep=" ", header=None, skiprows=int(path.suffix == ".pts"))


def _laspy(laspy: ModuleType, path: Path) -> object:
    data = laspy.read(path)
    return data.xyz, data.red, data.green, data.blue


# Each library, the ends of the names of the files that it is given, and its call.
PEERS: dict[str, tuple[tuple[str, ...], Reader]] = {
    "open3d": ((".ply", ".pcd", ".xyz", ".pts", ".obj", ".off", ".stl", ".glb"), _open3d),
    "plyfile": (("binary.ply",), lambda plyfile, path: np.array(plyfile.PlyData.read(path)["vertex"].data)),
    "trimesh": ((".ply", ".obj", ".off", ".stl", ".glb"), lambda trimesh, path: trimesh.load(path, process=False)),
    "pypcd4": ((".pcd",), lambda pypcd4, path: pypcd4.PointCloud.from_path(path).numpy()),
    "laspy": ((".las", ".laz"), _laspy),
    "DracoPy": ((".drc",), lambda draco, path: draco.decode(path.read_bytes()).points),
    "pandas": ((".xyz", ".pts", ".csv"), _pandas),
    "numpy": ((".bin", ".npy", ".npz"), _numpy),
}


def _installed() -> dict[str, ModuleType]:
    modules = {}
    for name in PEERS:
        try:
            modules[name] = import_module(name)
        except (ImportError, OSError) as error:
            print(f"{name} is left out: {error}")
    return modules


def _row(path: Path, modules: dict[str, ModuleType], repeats: int) -> dict[str, str]:
    works = {
        name: partial(read, modules[name], path)
        for name, (endings, read) in PEERS.items()
        if name in modules and path.name.endswith(endings)
    }
    times = medians({"gauge3d": partial(gauge3d.read, path), **works}, repeats)
    ours, size = times.pop("gauge3d"), path.stat().st_size
    row = {
        "file": path.name,
        "MB": f"{size / 1e6:.1f}",
        "gauge3d": milliseconds(ours),
        "GB/s": f"{size / ours / 1e9:.2f}",
    }
    if times:
        fastest = min(times, key=times.__getitem__)
        row |= {"fastest other": fastest, "its time": milliseconds(times[fastest])}
        row["speed-up"] = f"{times[fastest] / ours:.2f}x"
    if "open3d" in times:
        row["over open3d"] = f"{times['open3d'] / ours:.1f}x"
    return row


def run(args: argparse.Namespace) -> None:
    modules = _installed()
    for count in args.points:
        rng, side = np.random.default_rng(count), round((count / 2) ** 0.5)
        points, colors = rng.uniform(0, 1023, (count, 3)).astype(np.float32), rng.integers(0, 256, (count, 3), np.uint8)
        faces = writers.grid_faces(side)
        files = writers.cloud_files(points, colors) | writers.mesh_files(points[: side * side], faces)
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            for name, write in files.items():
                path = Path(folder, name)
                path.write_bytes(write())
                rows.append(_row(path, modules, args.repeats))
                path.unlink()
        print(f"\n{count:,} points with colours; meshes of {len(faces):,} triangles")
        print_rows(rows)
