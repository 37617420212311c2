"""Gaussian splats: one view beside OpenSplat's CPU renderer, a whole score, and the memory of a large scene.

`--opensplat` is a program round that renderer's forward pass. It is given two paths, and prints the seconds that
projecting, shading and blending took. The first file holds float32: the count, width, height and focal length, the
camera's axes and position, and then the arrays of `Splats`, with 16 harmonics. The second gets the image's bytes.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from tests.splat_writers import arrays_of, ply

import gauge3d
from benchmarks.measure import median, megabytes_above_idle, milliseconds, print_rows, stages
from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.device import Device
from gauge3d.geometry.sample import sample_splats
from gauge3d.render.cameras import Pinhole, pinholes_around
from gauge3d.render.scores import image_psnr
from gauge3d.render.splats import draw_splats, splat_model

# The ball fills the picture's height, and a little more.
CAMERA = pinholes_around(np.zeros(3), 1.0, 3, (1920, 1080))[1]


def tiled(scene: gauge3d.Splats, across: int = 5, down: int = 3) -> gauge3d.Splats:
    """Copies of a real scene that fill the view. Fifteen of the test data's make 126,090 splats."""
    size, centre = scene.longest_side / 1.1, (scene.low + scene.high) / 2
    places = (np.indices((across, down)).reshape(2, -1).T - ((across - 1) / 2, (down - 1) / 2)) * 0.75
    points = np.concatenate([(scene.points - centre) / size + place @ CAMERA.pose.axes[:2] for place in places])
    _, scales, *rest = (np.concatenate([array] * len(places)) for array in arrays_of(scene))
    return gauge3d.Splats(points.astype(np.float32), scales - np.log(size), *rest)


def opensplat(program: Path, scene: gauge3d.Splats, camera: Pinhole, repeats: int) -> tuple[float, np.ndarray]:
    """Its median time on one thread, and its image."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "scene"), Path(folder, "image")
        head = [len(scene), camera.width, camera.height, camera.focal[0]], camera.pose.axes, camera.pose.position
        source.write_bytes(b"".join(np.asarray(part, np.float32).tobytes() for part in (*head, *arrays_of(scene))))
        command, environment = [program.absolute(), source, target], os.environ | {"OMP_NUM_THREADS": "1"}
        times = [float(subprocess.check_output(command, env=environment)) for _ in range(repeats)]
        return float(np.median(times)), np.fromfile(target, np.uint8).reshape(camera.height, camera.width, 3)


def view(device: Device, scene: gauge3d.Splats):
    model = splat_model(device, scene)
    return lambda: device.download(draw_splats(device, model, CAMERA))


def one_view(args: argparse.Namespace, name: str, scene: gauge3d.Splats) -> dict[str, str]:
    works = {"one thread": view(CpuDevice(1), scene), args.device: view(get_device(args.device), scene)}
    row = {"scene": name, "longest stages, ms": "", "splats": f"{len(scene):,}"}
    peer = opensplat(args.opensplat, scene, CAMERA, args.repeats) if args.opensplat and len(scene) < 2e5 else None
    for title, work in works.items():
        took = median(work, args.repeats)
        row[title] = milliseconds(took) + (f" ({peer[0] / took:.1f}x)" if peer else "")
    if peer:
        error = np.mean(np.square(works[args.device]() - peer[1].astype(float)))
        row |= {"OpenSplat": milliseconds(peer[0]), "images agree to": f"{image_psnr(error):.1f} dB"}
    return row | {"longest stages, ms": stages(works[args.device], args.device, 4)}


def whole_score(args: argparse.Namespace, count: int) -> dict[str, str]:
    """From two PLY files, with 16 views of 1920 by 1080."""
    lens = f"{CAMERA.focal[0]} {CAMERA.focal[1]} 1920 1080 960 540"
    lines = [
        f"{number} 1 {2 * np.sin(turn)} 0 {-2 * np.cos(turn)} {np.cos(turn / 2)} 0 {np.sin(turn / 2)} 0 {lens} view"
        for number, turn in enumerate(np.arange(16) * np.pi / 8)
    ]
    with tempfile.TemporaryDirectory() as folder:
        pair, arrays = [Path(folder, "a.ply"), Path(folder, "b.ply")], arrays_of(sample_splats(count))
        for path in pair:
            path.write_bytes(ply(gauge3d.Splats(*arrays, copy=False), lines))
            arrays = [arrays[0], *(array.round(1) for array in arrays[1:])]
        del arrays
        took = median(lambda: gauge3d.score(*pair, device=args.device), 1)
        memory = megabytes_above_idle(*pair, ["views"])
    return {"splats": f"{count:,}", "16 views of a pair": milliseconds(took), "memory above idle": f"{memory:,.0f} MB"}


def run(args: argparse.Namespace) -> None:
    scenes = {"a real scene, tiled": tiled(gauge3d.read(args.data / "splats/playbot.ply"))} if args.data else {}
    scenes |= {"generated": sample_splats(125_000), "generated, larger": sample_splats(1_000_000)}
    print_rows([one_view(args, name, scene) for name, scene in scenes.items()], text_columns=2)
    del scenes
    print()
    print_rows([whole_score(args, count) for count in (125_000, 3_000_000)], text_columns=0)
