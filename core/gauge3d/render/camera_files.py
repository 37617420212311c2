"""Read cameras: MPEG's viewpoint file and PLY header, COLMAP's model, `transforms.json` and 3DGS's `cameras.json`."""

import codecs
import json
import math
import posixpath
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.archive import Members
from gauge3d.formats.folders import COLMAP_FILES
from gauge3d.formats.limits import MAX_HEADER, check_limit, malformed, unsupported
from gauge3d.formats.side_files import ply_cameras
from gauge3d.render.cameras import Pinhole, Pose

MAX_CAMERAS = 10_000
_MOST_TEXT = 1 << 26  # Bytes, of any file but COLMAP's, which also lists the features of each image.
_BLENDER_SIZE = 800  # The synthetic NeRF scenes do not give the size of their images.
_FORMATS = "MPEG's viewpoint file, a PLY that has them, COLMAP's model, transforms.json or 3DGS's cameras.json"
# COLMAP's camera models, in the order of their numbers: how many parameters each has, and how many focal lengths.
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": (3, 1),
    "PINHOLE": (4, 2),
    "SIMPLE_RADIAL": (4, 1),
    "RADIAL": (5, 1),
    "OPENCV": (8, 2),
    "OPENCV_FISHEYE": (8, 2),
    "FULL_OPENCV": (12, 2),
    "FOV": (5, 2),
    "SIMPLE_RADIAL_FISHEYE": (4, 1),
    "RADIAL_FISHEYE": (5, 1),
    "THIN_PRISM_FISHEYE": (12, 2),
}

Lens = Sequence[Any]  # fx, fy, cx, cy, width and height


def parse_cameras(content: NDArray[np.uint8]) -> list[Pinhole]:
    """The cameras in a file of any of the formats. COLMAP's two files come in a zip."""
    head = content[:MAX_HEADER].tobytes().removeprefix(codecs.BOM_UTF8)
    if head.startswith(b"PK\x03\x04"):
        return _listed("COLMAP's model", _colmap(Members(content)))
    if head.startswith(b"ply"):
        return header_cameras(ply_cameras(head.partition(b"end_header")[0]))
    check_limit(len(content), _MOST_TEXT, "bytes")
    text = content.tobytes().decode("utf-8-sig", "replace").strip()
    if text.startswith("{"):
        return _listed("transforms.json", _transforms(text))
    if text.startswith("["):
        return _listed("3DGS's cameras.json", _trained(text))
    words = [word for line in text.splitlines() for word in line.partition("#")[0].split()]
    # COLMAP's files begin with a number too, but soon name a camera's model or an image.
    if words and words[0].isdecimal() and not re.search("[A-Za-z]{2}", " ".join(words[:16])):
        return _listed("MPEG's viewpoint file", _viewpoints(words))
    raise unsupported(f"cameras are read from {_FORMATS}. COLMAP's cameras and images must be in one folder or zip")


def header_cameras(lines: Sequence[str]) -> list[Pinhole]:
    """From what follows `comment camera_position` in each such line of a PLY's header."""

    def camera(line: str) -> Pinhole:
        _, _, x, y, z, qw, qx, qy, qz, fx, fy, width, height, cx, cy, *name = line.split()
        pose = Pose(np.array([x, y, z], float), _rotation([qw, qx, qy, qz]))
        return _pinhole(pose, (fx, fy, cx, cy, width, height), " ".join(name))

    return _listed("the header's camera_position comments", map(camera, lines))


@contextmanager
def _understanding(what: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        cause = f"there is no {error}" if isinstance(error, KeyError) else str(error)
        raise malformed(f"cannot understand {what}: {cause:.200}") from None


def _listed(what: str, cameras: Iterator[Pinhole]) -> list[Pinhole]:
    found: list[Pinhole] = []
    with _understanding(what):
        for camera in cameras:
            found.append(camera)
            check_limit(len(found), MAX_CAMERAS, "cameras or more")
    if not found:
        raise malformed(f"there is no camera in {what}")
    return found


def _pinhole(pose: Pose, lens: Lens, name: Any = "") -> Pinhole:
    fx, fy, cx, cy, width, height = map(float, lens)
    camera = Pinhole(pose, round(width), round(height), (fx, fy), (cx, cy), str(name)[:200])
    if not (np.abs(camera.numbers()) < 1e30).all():
        raise ValueError("a camera has no direction, or a number that is not finite")
    if min(fx, fy) < 1e-6 or min(width, height) < 1:
        raise ValueError("a camera's focal lengths and size must be positive")
    if not np.allclose(pose.axes @ pose.axes.T, np.eye(3), atol=1e-2):
        raise ValueError("a camera's axes are not at right angles")
    return camera


def _rotation(quaternion: Sequence[Any]) -> NDArray[np.float64]:
    parts = np.array(quaternion, float)
    w, x, y, z = parts / math.hypot(*parts)
    crossing = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray((2 * w * w - 1) * np.eye(3) + 2 * (np.outer((x, y, z), (x, y, z)) + w * crossing))


def _viewpoints(words: list[str]) -> Iterator[Pinhole]:
    if len(words) != 1 + 15 * int(words[0]):
        raise ValueError(f"{words[0]} cameras need 15 numbers each, but there are {len(words) - 1} in all")
    for numbers in np.array(words[1:], float).reshape(-1, 15):
        position, target, up = numbers[:9].reshape(3, 3)
        yield _pinhole(Pose.facing(position, (target - position) / math.dist(target, position), up), numbers[9:])


def _transforms(text: str) -> Iterator[Pinhole]:
    """Each matrix takes the camera's axes, which run right, up and back, to the world's."""
    document = json.loads(text)
    for frame in document["frames"]:
        own, matrix = document | frame, np.array(frame["transform_matrix"], float)[:3].reshape(3, 4)
        width, height = own.get("w", _BLENDER_SIZE), own.get("h", _BLENDER_SIZE)
        fx = own["fl_x"] if "fl_x" in own else width / 2 / math.tan(own["camera_angle_x"] / 2)
        fy = own.get("fl_y", height / 2 / math.tan(own["camera_angle_y"] / 2) if "camera_angle_y" in own else fx)
        axes = (matrix[:, :3] / np.linalg.norm(matrix[:, :3], axis=0) * (1, -1, -1)).T
        lens = fx, fy, own.get("cx", width / 2), own.get("cy", height / 2), width, height
        yield _pinhole(Pose(matrix[:, 3], axes), lens, frame.get("file_path", ""))


def _trained(text: str) -> Iterator[Pinhole]:
    """What 3DGS writes beside a trained scene."""
    for own in json.loads(text):
        pose = Pose(np.array(own["position"], float).reshape(3), np.array(own["rotation"], float).reshape(3, 3).T)
        lens = own["fx"], own["fy"], own["width"] / 2, own["height"] / 2, own["width"], own["height"]
        yield _pinhole(pose, lens, own.get("img_name", ""))


def _colmap(archive: Members) -> Iterator[Pinhole]:
    """In the order of the images' names, which is the same in both forms of the model."""
    for pair in COLMAP_FILES:
        places = [[name for name in archive.members if posixpath.basename(name) == wanted] for wanted in pair]
        if all(len(found) == 1 for found in places):
            break
    else:
        raise unsupported("a zip of cameras must hold one of COLMAP's models: its cameras and images, as .bin or .txt")
    cameras, images = (archive.read(found[0])[1] for found in places)
    is_binary = pair[0].endswith(".bin")
    lenses = dict(_binary_lenses(cameras) if is_binary else _text_lenses(cameras))
    for name, numbers, camera in sorted(_binary_images(images) if is_binary else _text_images(images)):
        if camera not in lenses:
            raise ValueError(f"the image {name!r} has camera {camera}, which is not among the cameras")
        axes = _rotation(numbers[:4])
        yield _pinhole(Pose(-axes.T @ np.array(numbers[4:]), axes), lenses[camera], name)


def _lens(model: str, width: Any, height: Any, parameters: Sequence[Any]) -> Lens:
    focals = _COLMAP_MODELS[model][1]
    return parameters[0], parameters[focals - 1], parameters[focals], parameters[focals + 1], width, height


def _lines(content: bytes) -> Iterator[str]:
    return (line for line in content.decode("utf-8-sig", "replace").splitlines() if not line.lstrip().startswith("#"))


def _text_lenses(content: bytes) -> Iterator[tuple[int, Lens]]:
    for number, model, width, height, *parameters in filter(None, map(str.split, _lines(content))):
        yield int(number), _lens(model, width, height, parameters)


def _text_images(content: bytes) -> Iterator[tuple[str, list[float], int]]:
    lines = _lines(content)
    for line in filter(str.strip, lines):
        _, *numbers, camera, name = line.split(maxsplit=9)
        if len(numbers) != 7:
            raise ValueError(f"the line {line[:80]!r} is not an image's")
        # The next line lists its features, and may be empty.
        if not all(word.lstrip("-").isdecimal() for word in next(lines, "").rsplit(maxsplit=1)[1:]):
            raise ValueError(f"the features of {name!r} are not numbers")
        yield name.strip(), list(map(float, numbers)), int(camera)


def _binary_lenses(content: bytes) -> Iterator[tuple[int, Lens]]:
    place, models = 8, dict(enumerate(_COLMAP_MODELS))
    for _ in range(struct.unpack_from("<Q", content)[0]):
        number, model, width, height = struct.unpack_from("<IiQQ", content, place)
        if model not in models:
            raise ValueError(f"camera model {model} is not known")
        count = _COLMAP_MODELS[models[model]][0]
        yield number, _lens(models[model], width, height, struct.unpack_from(f"<{count}d", content, place + 24))
        place += 24 + 8 * count


def _binary_images(content: bytes) -> Iterator[tuple[str, list[float], int]]:
    place, (count,) = 8, struct.unpack_from("<Q", content)
    check_limit(count, MAX_CAMERAS, "cameras")
    for _ in range(count):
        _, *numbers, camera = struct.unpack_from("<I7dI", content, place)
        end = content.index(0, place + 64)
        yield content[place + 64 : end].decode(errors="replace"), numbers, camera
        place = end + 9 + 24 * struct.unpack_from("<Q", content, end + 1)[0]
    if place != len(content):
        raise ValueError("images.bin is not as long as its images need")
