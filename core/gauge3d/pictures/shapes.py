"""Clouds, meshes and error maps as the web page's viewer draws them.

A shape is four bytes with the length of a JSON header, the header, and then the parts that its `parts` locate, each as
[offset, length] from the header's end. All is little-endian, and each part starts at a multiple of four bytes. Only the
page of the same release reads it.

Positions are float32, less `centre` and over `radius`, so that a survey's coordinates keep their precision. A cloud's
points are shuffled, so that any first part of them is an even sample. A mesh has a row for each corner of a triangle.
"""

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gauge3d.compute import get_device
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.mesh import Mesh, Texture
from gauge3d.metrics.base import LocalErrors
from gauge3d.metrics.subject import Subject

Array = NDArray[Any]
Parts = dict[str, Array | bytes]

MOST_POINTS, MOST_TRIANGLES = 1_000_000, 400_000
_LONGEST_IMAGE_SIDE, _MOST_TEXELS = 4096, 1 << 25
_WORST_KEPT = 1 / 200  # The share of a thinned map that goes to its worst points, so that no small fault is lost.
_TOP_PERCENTILE = 99  # A few outliers would otherwise leave the rest dark.
_SAMPLE = 20_000  # Enough points to tell a shape's size and spacing.
_FARTHEST = 1e6  # Radii. Strays beyond it could overflow float32.


def scale_top(values: Array) -> float:
    """The error at the top of a map's colour scale."""
    return float(np.percentile(values, _TOP_PERCENTILE) or values.max() or 1)


def shape_of(geometry: Geometry) -> bytes:
    """A mesh with too many triangles becomes samples of its surface."""
    if isinstance(geometry, Mesh) and len(geometry.faces) <= MOST_TRIANGLES:
        return _packed(*_mesh(geometry))
    cloud = Subject(geometry, get_device("cpu")).cloud if isinstance(geometry, Mesh) else geometry
    rows = _shuffled(len(cloud))
    header, parts = _cloud(geometry, cloud.points, rows)
    if cloud.colors is not None:
        parts["colors"] = cloud.colors.take(rows, axis=0)
    return _packed(header, parts)


def shape_of_errors(errors: LocalErrors) -> bytes:
    """The values are sent as they are, so that the page can change the scale."""
    geometry, values = errors.geometry, errors.values
    if isinstance(geometry, Mesh) and len(geometry.faces) <= MOST_TRIANGLES:
        header, parts = _mesh(Mesh(geometry.points, geometry.faces))
        rows = geometry.faces.reshape(-1)
    else:
        rows = _shuffled(len(values))
        if len(rows) < len(values):
            worst = np.argpartition(values, -(count := int(_WORST_KEPT * len(rows))))[-count:]
            rows = np.concatenate([rows[~np.isin(rows, worst)][: len(rows) - count], worst])
        header, parts = _cloud(geometry, geometry.points, rows)
    parts["values"] = shown = values[rows].astype(np.float32)
    header |= {"label": errors.label, "top": scale_top(values), "worst": _worst(geometry, parts, rows, shown)}
    return _packed(header, parts)


def _shuffled(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MOST_POINTS]


def _placed(points: Array) -> tuple[dict[str, Any], Array]:
    """The header's account of where the bulk of the points is, and their positions within that."""
    sample = points[:: 1 + len(points) // _SAMPLE].astype(np.float64)
    low, high = np.quantile(sample, [0.001, 0.999], axis=0, method="nearest")
    centre = (low / 2 + high / 2).astype(points.dtype)
    radius = float(np.abs(high / 2 - low / 2).max()) or 1.0
    with np.errstate(over="ignore"):
        positions = np.clip((points - centre) / radius, -_FARTHEST, _FARTHEST).astype(np.float32, copy=False)
    return {"centre": centre.tolist(), "radius": radius, "sides": ((high / 2 - low / 2) / radius).tolist()}, positions


def _cloud(source: Geometry, points: Array, rows: Array) -> tuple[dict[str, Any], Parts]:
    header, positions = _placed(points.take(rows, axis=0))
    of = f"{len(source.faces):,} triangles" if isinstance(source, Mesh) else f"{len(source):,}"
    thinned = f"{len(rows):,} points of {of}" if isinstance(source, Mesh) or len(rows) < len(source) else None
    header |= {"count": len(rows), "spacing": _spacing(positions), "thinned": thinned}
    return header, {"positions": positions}


def _spacing(shuffled: Array) -> float:
    """The usual gap between points that lie on a surface, from the area round a few of them that holds eight more."""
    sample = np.unique(shuffled[:_SAMPLE], axis=0).T.copy()
    others, share = min(8, sample.shape[1] - 1), min(_SAMPLE / len(shuffled), 1)
    reaches = [np.partition(((sample - point[:, None]) ** 2).sum(axis=0), others)[others] for point in shuffled[:64]]
    area = np.pi * float(np.median(reaches)) / max(others, 1) * share
    return min(area**0.5, 0.15) or 0.01


def _mesh(mesh: Mesh) -> tuple[dict[str, Any], Parts]:
    texture = mesh.texture
    order = np.argsort(texture.image_of, kind="stable") if texture else slice(None)
    corners = mesh.faces[order].reshape(-1)
    header, positions = _placed(mesh.points[corners])
    header |= {"count": len(corners), "runs": [{"start": 0, "count": len(corners)}], "thinned": None}
    parts: Parts = {"positions": positions}
    if mesh.colors is not None:
        parts["colors"] = mesh.colors[corners]
    if texture:
        _add_texture(texture.of_triangles(np.asarray(order)), header, parts)
    return header, parts


def _add_texture(texture: Texture, header: dict[str, Any], parts: Parts) -> None:
    """Its triangles are in the order of their images. The viewer multiplies an image by the corners' colours."""
    colors = np.array(parts.get("colors", np.full((header["count"], 3), 255, np.uint8)))
    tints = np.ones_like(colors, np.float32) if texture.tints is None else texture.tints.reshape(-1, 3)
    pictured = np.repeat(texture.image_of >= 0, 3)
    colors[pictured] = np.rint(255 * np.clip(tints[pictured], 0, 1) ** (1 / 2.2))
    parts |= {"colors": colors, "uvs": texture.uvs.astype(np.float32)}
    numbers, starts, counts = (
        each.tolist() for each in np.unique(texture.image_of, return_index=True, return_counts=True)
    )
    texels = sum(texture.images[number].size // 3 for number in numbers if number >= 0)
    header["runs"] = []
    for number, start, count in zip(numbers, starts, counts, strict=True):
        header["runs"].append(run := {"start": 3 * start, "count": 3 * count})
        if number < 0:
            continue
        image = Image.fromarray(texture.images[number])
        if (share := min(_LONGEST_IMAGE_SIDE / max(image.size), (_MOST_TEXELS / texels) ** 0.5)) < 1:
            image = image.resize((max(int(image.width * share), 1), max(int(image.height * share), 1)))
            header["thinned"] = f"its texture at {share:.0%} of its size"
        image.save(png := io.BytesIO(), "png", compress_level=1)
        parts[f"image {number}"] = png.getvalue()
        run |= {
            "image": f"image {number}",
            "wraps": [0, 0] if texture.wraps is None else texture.wraps[number].tolist(),
        }


def _worst(geometry: Geometry, parts: Parts, rows: Array, values: Array) -> dict[str, Any]:
    """The largest error, where it is, and the way that the surface faces there."""
    positions, row = np.asarray(parts["positions"]), int(values.argmax())
    sample = positions[:: 1 + len(positions) // (5 * _SAMPLE)]
    count = min(max(len(sample) // 500, 30), len(sample))
    near = sample[np.argpartition(((sample - positions[row]) ** 2).sum(axis=1), count - 1)[:count]]
    near = near - near.mean(axis=0)
    facing = np.linalg.eigh(near.T @ near)[1][:, 0]
    return {
        "value": float(values[row]),
        "place": geometry.points[rows[row]].tolist(),
        "facing": (facing if facing @ positions[row] >= 0 else -facing).tolist(),
    }


def _packed(header: dict[str, Any], parts: Parts) -> bytes:
    blocks, places, offset = [], {}, 0
    for name, part in parts.items():
        content = part if isinstance(part, bytes) else part.tobytes()
        places[name] = [offset, len(content)]
        blocks += [content, bytes(-len(content) % 4)]
        offset += len(content) + len(blocks[-1])
    text = json.dumps(header | {"parts": places}, allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    return b"".join([len(text).to_bytes(4, "little"), text, *blocks])
