"""Nearest-neighbour search, build and query, beside SciPy and Open3D, or on a GPU beside CuPy."""

import argparse
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.spatial import KDTree

import gauge3d
from benchmarks.generated import make_pair
from benchmarks.measure import medians, milliseconds, print_rows
from gauge3d.compute import get_device
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.index import build_index, sort_points
from gauge3d.spatial.ties import find_ties


def ours(queries: gauge3d.PointCloud, target: gauge3d.PointCloud, device_name: str) -> np.ndarray:
    """Sorts both clouds, and answers in the queries' own order."""
    device = get_device(device_name)
    a, b = (sort_points(device, Subject(c, device).points, c.low, c.longest_side) for c in (queries, target))
    ties = find_ties(device, a.points, build_index(device, b.points, b.keys, b.grid), most=1)
    nearest = device.empty(len(queries), np.int64)
    nearest[a.order] = b.order[ties.members[0]]
    return device.download(nearest)


def with_scipy(queries: np.ndarray, target: np.ndarray) -> np.ndarray:
    return KDTree(target, balanced_tree=False, compact_nodes=False).query(queries, workers=-1)[1]


def with_open3d(queries: np.ndarray, target: np.ndarray) -> np.ndarray:
    from open3d import core

    search = core.nns.NearestNeighborSearch(core.Tensor.from_numpy(target))
    search.knn_index()
    return search.knn_search(core.Tensor.from_numpy(queries), 1)[0].numpy()[:, 0]


def with_cupy(queries: np.ndarray, target: np.ndarray) -> np.ndarray:
    import cupy
    from cupyx.scipy.spatial import KDTree

    return KDTree(cupy.asarray(target)).query(cupy.asarray(queries))[1].get().ravel()


def run(args: argparse.Namespace) -> None:
    peers = {"cupy": with_cupy} if args.device == "cuda" else {"scipy": with_scipy, "open3d": with_open3d}
    pairs = {"loot": [gauge3d.read(args.data / f"clouds/loot/{name}.ply") for name in ("reference", "octree_r06")]}
    pairs["noisy float"] = list(make_pair("noisy float", 1_000_000))
    rows = []
    for name, pair in pairs.items():
        arrays = [cloud.points.astype(np.float64) for cloud in pair]
        works = {"gauge3d": partial(ours, *pair, args.device)}
        works |= {peer: partial(search, *arrays) for peer, search in peers.items() if find_spec(peer)}
        gaps = [np.linalg.norm(arrays[0] - arrays[1][work()], axis=1) for work in works.values()]
        np.testing.assert_allclose(gaps, [gaps[0]] * len(gaps), atol=1e-9)
        times = medians(works, args.repeats)
        cells = {way: f"{milliseconds(took)} ({took / times['gauge3d']:.1f}x)" for way, took in times.items()}
        rows.append({"pair": name} | cells)
    print_rows(rows)
