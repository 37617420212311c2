"""The Chamfer loss, forward and backward: beside PyTorch3D on a CPU, and beside chunked `torch.cdist` on a GPU."""

import argparse
import statistics
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import gauge3d
from benchmarks.measure import beside_peer, median, medians, milliseconds, print_rows
from gauge3d.losses import chamfer_distance, prepare

SIZES = (1, 256), (1, 2048), (32, 2048), (1, 30_000), (1, 1_000_000)  # Pairs, and points in each cloud.
_MOST_FOR_PEER = 100_000  # Brute force takes hours beyond so many points.
_CHUNK = 1 << 28  # Distances that `cdist` holds at a time.


def make_batch(pairs: int, points: int) -> np.ndarray:
    """(2, pairs, points, 3): outputs that lie near ellipsoids, and targets on them."""
    rng = np.random.default_rng(0)
    both = rng.normal(size=(2, pairs, points, 3))
    both *= rng.uniform(0.5, 1, (pairs, 1, 3)) / np.linalg.norm(both, axis=3, keepdims=True)
    both[0] += rng.normal(0, points**-0.5, both[0].shape)
    return both.astype(np.float32)


def ours(x: torch.Tensor, y: object) -> torch.Tensor:
    return chamfer_distance(x, y)[0]


def with_cdist(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The search is outside autograd, as ours is, which is the fastest way to use `cdist`."""
    total = 0
    for own, other in (x, y), (y, x):
        with torch.no_grad():
            chunks = own.split(max(_CHUNK // other[..., 0].numel(), 1), dim=1)
            rows = torch.cat([torch.cdist(chunk, other).argmin(2, keepdim=True) for chunk in chunks], dim=1)
        total = total + (own - other.gather(1, rows.expand(-1, -1, 3))).square().sum(2).mean()
    return total


def step(loss_of, x: torch.Tensor, y: object) -> tuple[float, torch.Tensor]:
    loss = loss_of(x, y)
    (gradient,) = torch.autograd.grad(loss, x)
    return loss.item(), gradient  # Reading the loss waits for a GPU.


def time_pytorch3d(args: argparse.Namespace, batch: np.ndarray, loss: float, gradient: torch.Tensor) -> float:
    with TemporaryDirectory() as folder:
        np.save(file := Path(folder, "pair.npy"), batch)
        command = [args.pytorch3d, "-I", Path(__file__).with_name("pytorch3d_peer.py"), file]
        took = statistics.median(float(subprocess.check_output(command)) for _ in range(args.repeats))
        with np.load(file.with_suffix(".npz")) as theirs:
            np.testing.assert_allclose(loss, theirs["loss"], rtol=1e-5)
            # float32 may rank two neighbours the other way where they all but tie.
            assert np.isclose(gradient, theirs["gradient"], rtol=1e-4, atol=1e-10).mean() > 0.9999
    return took


def collapsed(args: argparse.Namespace) -> None:
    """An untrained network's output: a blob in the middle of the reference. A sphere is the worst reference."""
    rows = []
    for name, axes in {"sphere": (1, 1, 1), "ellipsoid": (1, 0.7, 0.5)}.items():
        for points in 10_000, 100_000, 1_000_000:
            blob, surface = torch.randn(2, 1, points, 3, generator=torch.Generator().manual_seed(0))
            x, y = blob * 0.01, torch.nn.functional.normalize(surface, dim=2) * torch.tensor(axes)
            x, y = x.to(args.device).requires_grad_(), y.to(args.device)
            works = {
                "chamfer_distance": partial(step, ours, x, y),
                "score, d1": partial(gauge3d.score, y[0], x[0], ["d1"], args.device),
            }
            times = {way: milliseconds(median(work, args.repeats)) for way, work in works.items()}
            rows.append({"blob in": name, "points": f"{points:,}"} | times)
    print_rows(rows)


def run(args: argparse.Namespace) -> None:
    rows = []
    for pairs, points in SIZES:
        batch = make_batch(pairs, points)
        x, y = torch.from_numpy(batch).to(args.device)
        x.requires_grad_()
        works = {"gauge3d": partial(step, ours, x, y), "prepared target": partial(step, ours, x, prepare(y))}
        if args.device == "cuda" and points <= _MOST_FOR_PEER:
            works["peer"] = partial(step, with_cdist, x, y)
        times = medians(works, 5 * args.repeats)
        if args.device == "cpu" and args.pytorch3d and points <= _MOST_FOR_PEER:
            times["peer"] = time_pytorch3d(args, batch, *step(ours, x, y))
        rows.append({"pairs x points": f"{pairs} x {points:,}"} | beside_peer(times))
    print_rows(rows)
    collapsed(args)
