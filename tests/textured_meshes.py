"""A small textured sequence as a mesh codec has it: 10-bit positions and coordinates, with textures beside them.

mmetric's results on these files are stored, so never change them. `RandomState` streams are frozen.
"""

import json
import shlex

import numpy as np
import pytest
from PIL import Image

BOX = "-1.3 -1.25 -0.6 1.4 1.3 0.5"
FRAMES = 3, 4


def ring(across, frame=0, step=1):
    """Whole coordinates, the faces, and the texture coordinates of each corner. `step` coarsens the positions."""
    i, j = np.indices((3 * across, across)).reshape(2, -1)
    u, v = 2 * np.pi * i / (3 * across), 2 * np.pi * j / across
    tube = 110 + 20 * np.sin(3 * u + frame) * np.cos(2 * v)
    points = np.column_stack(
        [(350 + tube * np.cos(v)) * np.cos(u), (350 + tube * np.cos(v)) * np.sin(u), tube * np.sin(v)]
    )
    steps = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])
    rows, columns = i[:, None] + steps[:, 0], j[:, None] + steps[:, 1]
    uvs = np.rint(np.stack([rows / (3 * across), columns / across], axis=2) * 1023).reshape(-1, 3, 2)
    faces = (rows % (3 * across) * across + columns % across).reshape(-1, 3)
    return np.rint((points + np.array([500, 490, 200])) / step) * step, faces, uvs


def picture(seed, size=(48, 64), step=1):
    y, x = np.indices(size)[..., None] / np.array(size)[:, None, None, None]
    waves = np.sin(x * np.array([9, 17, 30]) + y * np.array([21, 5, 12]) + seed)
    levels = np.rint(128 + 90 * waves) + np.random.RandomState(seed).randint(-20, 21, (*size, 3))
    return (levels // step * step).astype(np.uint8)


def write_obj(path, points, faces, uvs, head="", materials=()):
    """The faces are shared out among the materials, last one first."""
    lines = [
        head,
        *(f"v {x:.9g} {y:.9g} {z:.9g}" for x, y, z in points),
        *(f"vt {u:.9g} {v:.9g}" for u, v in uvs.reshape(-1, 2)),
    ]
    switches = {number * len(faces) // len(materials): name for number, name in enumerate(materials[::-1])}
    for number, face in enumerate(faces):
        lines += [f"usemtl {switches[number]}"] if number in switches else []
        lines.append("f " + " ".join(f"{vertex + 1}/{3 * number + k + 1}" for k, vertex in enumerate(face)))
    path.write_text("\n".join([*lines, ""]))


def write_sequence(folder):
    """`a` is the reference and `b` the decode. `two_*` have two materials, and `same` is `a` renumbered."""
    for side, across, step, size in ("a", 14, 1, (48, 64)), ("b", 9, 8, (32, 40)):
        for frame in FRAMES:
            write_obj(folder / f"{side}_{frame:02}.obj", *ring(across, frame, step))
            Image.fromarray(picture(frame, size, step)).save(folder / f"{side}_{frame:02}.png")
        points, faces, uvs = ring(across, FRAMES[0], step)
        write_obj(folder / f"two_{side}.obj", points, faces, uvs / 1023, f"mtllib two_{side}.mtl", ["skin", "cloth"])
        (folder / f"two_{side}.mtl").write_text(
            f"newmtl skin\nmap_Kd {side}_03.png\nnewmtl cloth\nmap_Kd {side}_04.png\n"
        )
        planes = [picture(frame, size, step).transpose(2, 0, 1) for frame in FRAMES]
        name = f"{side}_{size[1]}x{size[0]}"
        (folder / f"{name}_yuv420p.yuv").write_bytes(
            b"".join(y.tobytes() + u[::2, ::2].tobytes() + v[::2, ::2].tobytes() for y, u, v in planes)
        )
        for ending in "yuv444p.yuv", "gbr444p.rgb":
            (folder / f"{name}_{ending}").write_bytes(np.array(planes).tobytes())
    points, faces, uvs = ring(14, FRAMES[0])
    write_obj(folder / "same.obj", points[::-1], len(points) - 1 - np.roll(faces[::-1], 1, 1), np.roll(uvs[::-1], 1, 1))
    write_obj(folder / "flipped.obj", points, faces[:, ::-1], uvs[:, ::-1])


def real_pair(data, name):
    """The files of one of the real pairs, the options that stand for mmetric's arguments, and its seven numbers."""
    folder = data / "mmetric"
    pair = json.loads((folder / "expected.json").read_text())["pairs"][name]
    words = shlex.split(pair["arguments"])

    def given(flag):
        return words[words.index(flag) + 1] if flag in words else None

    options = {
        "preset": "vdmc",
        "position_bits": given("--qp"),
        "uv_bits": given("--qt"),
        "grid_size": given("--gridSize"),
    }
    options |= {"ibsm_size": given("--ibsmResolution"), "ibsm_cameras": given("--ibsmCameraCount")}
    options = {name: int(value) if value.isdigit() else value for name, value in options.items() if value}
    options |= {"box": given("--minPos") and f"{given('--minPos')} {given('--maxPos')}"}
    options |= {"ibsm_rotation": given("--ibsmCameraRotation"), "ibsm_culling": "--ibsmDisableCulling" not in words}
    expected = {f"{key}_psnr": pair["pcc"][f"{key}_psnr"] for key in ("d1", "d2")} | {
        "ibsm_geo_psnr": pair["ibsm"]["geo_psnr"]
    }
    if "y_psnr" in pair["pcc"]:
        expected |= {
            f"{ours}_psnr": pair["pcc"][f"{theirs}_psnr"] for ours, theirs in zip(("y", "cb", "cr"), "yuv", strict=True)
        }
        expected["ibsm_y_psnr"] = pair["ibsm"]["y_psnr"]
    if pair["reference_texture"]:
        options |= {
            "reference_texture": folder / pair["reference_texture"],
            "texture": folder / pair["distorted_texture"],
        }
    margin = 0.02 if str(pair["distorted_texture"]).endswith(".jpg") else 0.005
    files = folder / pair["reference"], folder / pair["distorted"]
    return files, options, {key: pytest.approx(value, abs=margin) for key, value in expected.items()}
