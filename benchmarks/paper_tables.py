"""Our saliency statistics and TPDMVS scores, to set beside the tables of the TPDMVS paper."""

import argparse
from itertools import combinations

import numpy as np
from tests.distortions import cleaned, neighbor_means, noisy, smoothed, subdivided

import gauge3d
from benchmarks.measure import print_rows
from gauge3d import Mesh, Options, Scorer
from gauge3d.options import OPTIONS


def saliency_map(mesh: Mesh, methods: tuple[str, ...]) -> np.ndarray:
    return Scorer(mesh, Options(["tpdmvs"], saliency=methods), "cpu").local_errors(mesh, "saliency").values


def roughest_third(mesh: Mesh) -> np.ndarray:
    """A stand-in for the paper's rough areas: where smoothing moves the surface most."""
    moved, means = np.linalg.norm(smoothed(mesh, 10).points - mesh.points, axis=1), neighbor_means(mesh)
    for _ in range(20):
        moved = means @ moved
    return moved > np.quantile(moved, 2 / 3)


def run(args: argparse.Namespace) -> None:
    names = ("rocker-arm.obj", "armadillo.obj", "stanford-bunny.obj", "vase-lion.off")
    meshes = {name: cleaned(gauge3d.read(args.data / "meshes" / name)) for name in names}
    rocker = meshes[names[0]] = subdivided(meshes[names[0]])

    rows = []
    for methods in (methods for count in (1, 2, 3) for methods in combinations(OPTIONS["saliency"].choices, count)):
        values = saliency_map(rocker, methods)
        figures = [*np.quantile(values, (0.25, 0.5, 0.75)), values.mean(), values.std()]
        columns = zip(("Q1", "Q2", "Q3", "mean", "std"), figures, strict=True)
        rows.append({"rocker arm": "+".join(methods)} | {title: f"{figure:.3f}" for title, figure in columns})
    print_rows(rows)

    rows = []
    for name, mesh in meshes.items():
        maps = {method: saliency_map(mesh, (method,)) for method in OPTIONS["saliency"].choices}
        pairs = combinations(OPTIONS["saliency"].choices, 2)
        rows.append({"PLCC": name} | {f"{a}, {b}": f"{np.corrcoef(maps[a], maps[b])[0, 1]:.2f}" for a, b in pairs})
    print_rows(rows)

    rows = []
    for name in names[:2]:
        mesh = meshes[name]
        scorer, rough = Scorer(mesh, Options(["tpdmvs"], saliency=["ms"]), "cpu"), roughest_third(mesh)
        decodes = {
            f"Taubin {passes}, rough": Mesh(
                np.where(rough[:, None], smoothed(mesh, passes).points, mesh.points), mesh.faces
            )
            for passes in (15, 20)
        }
        decodes |= {
            "Taubin 15": smoothed(mesh, 15),
            "noise, rough": noisy(mesh, 1e-3, rough),
            "noise": noisy(mesh, 1e-3),
        }
        scores = {title: f"{scorer.score(decode).scores['tpdmvs']:.3f}" for title, decode in decodes.items()}
        rows.append({"TPDMVS (ms)": name} | scores)
    print_rows(rows)
