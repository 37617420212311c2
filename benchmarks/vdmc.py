"""A sequence under the V-DMC test conditions: `gauge3d mm` beside MPEG's mmetric, as whole processes."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import COMMAND, beside_peer, medians, print_rows, process

FRAMES, TEXTURE_SIZE = 8, 2048
BOX = "--minPos '-725.812988 -483.908997 -586.02002' --maxPos '1252.02002 1411.98999 1025.34998'"
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SEVEN = re.compile(r"^(mseF, PSNR\(\w+\)|c\[\d\],PSNRF|GEO PSNR|Y   PSNR) +Mean=(.*)", re.MULTILINE)


def write_frames(data: Path, folder: Path, count: int) -> None:
    """The basketball player and a decode, moved a little in each frame, with textures of the sequence's real size."""
    for side, name in ("a", "basket"), ("b", "basket_q9"):
        lines = (data / f"mmetric/{name}.obj").read_text().splitlines()
        points = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float)
        rest = "\n".join(line for line in lines if line.startswith(("vt ", "f ")))
        image = Image.open(data / f"mmetric/{name}.png").convert("RGB").resize((TEXTURE_SIZE,) * 2, Image.BICUBIC)
        for frame in range(count):
            vertices = "".join(f"v {x:g} {y:g} {z:g}\n" for x, y, z in (points + frame * np.array([3, 1, 5])).tolist())
            (folder / f"{side}_{frame:04}.obj").write_text(vertices + rest + "\n")
            image.point(lambda level, frame=frame: level + frame).save(folder / f"{side}_{frame:04}.png")


def arguments(frames: int) -> list[str]:
    steps = [f"sequence --firstFrame 0 --lastFrame {frames - 1}"]
    for side in "ab":
        steps.append(
            f"dequantize --inputModel {side}_%04d.obj --useFixedPoint --qp 12 --qt 12 {BOX} "
            f"--minUv '0.0 0.0' --maxUv '1.0 1.0' --outputModel ID:{side}"
        )
    steps.append(
        "compare --mode ibsm --inputModelA ID:a --inputModelB ID:b --inputMapA a_%04d.png --inputMapB b_%04d.png"
    )
    for side in "ab":
        steps.append(f"reindex --inputModel ID:{side} --sort oriented --outputModel ID:{side}_ordered")
        steps.append(
            f"sample --inputModel ID:{side}_ordered --inputMap {side}_%04d.png --mode grid --useNormal --useFixedPoint "
            f"{BOX} --bilinear --gridSize 1024 --hideProgress 1 --outputModel ID:{side}_points"
        )
    steps.append("compare --mode pcc --inputModelA ID:a_points --inputModelB ID:b_points --resolution 1977.833008")
    return shlex.split(" END ".join(steps))


def peak_megabytes(command: list[object], folder: Path) -> float:
    """Through a small process, since a child's peak begins at its parent's."""
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, *map(str, command)], cwd=folder)) * 1024 / 1e6


def run(args: argparse.Namespace) -> None:
    ours = [COMMAND, "mm", "--device", args.device]
    with tempfile.TemporaryDirectory() as name:
        write_frames(args.data, folder := Path(name), FRAMES)
        commands = {"gauge3d mm": ours} | ({"peer": [args.mmetric.absolute()]} if args.mmetric else {})
        works = {way: process([*command, *arguments(FRAMES)], cwd=folder) for way, command in commands.items()}
        print_rows([{"frames": str(FRAMES)} | beside_peer(medians(works, args.repeats))])

        logs = [subprocess.check_output([*each, *arguments(2)], cwd=folder, text=True) for each in commands.values()]
        numbers = np.array([[float(value) for _, value in SEVEN.findall(log)] for log in logs])
        if args.mmetric:
            print(f"Largest difference in the seven numbers: {np.ptp(numbers, axis=0).max():.5f} dB")

        for frame in range(FRAMES, args.frames):
            for file in "a_{:04}.obj", "a_{:04}.png", "b_{:04}.obj", "b_{:04}.png":
                (folder / file.format(frame)).symlink_to(file.format(frame % FRAMES))
        peaks = {count: peak_megabytes([*ours, *arguments(count)], folder) for count in (FRAMES, args.frames)}
        print("Peak memory:", ", ".join(f"{size:.0f} MB for {count} frames" for count, size in peaks.items()))
