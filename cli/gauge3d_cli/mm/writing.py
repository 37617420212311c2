"""The files that a run writes: models, tables and views."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gauge3d import InputError
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.base import Geometry
from gauge3d.geometry.mesh import Mesh
from gauge3d.render.raster import View


def shown(value: Any) -> str:
    """As mmetric prints it."""
    return (
        f"{value:.9g}"
        if isinstance(value, float | np.floating)
        else str(int(value) if isinstance(value, bool) else value)
    )


@contextmanager
def _writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}", "unwritable_file") from None


def append_row(name: str, row: Mapping[str, Any]) -> None:
    """Add a row to a table, if it has a name; and first its header, if the file is empty."""
    if name:
        with _writing(name), Path(name).open("a", errors="surrogateescape") as file:
            if not file.seekable() or file.tell() == 0:
                print(*row, sep=";", file=file)
            print(*map(shown, row.values()), sep=";", file=file)


def write_view(prefix: str, view: View) -> None:
    """Its colours, and its depths with the nearest darkest."""
    from PIL import Image

    covered = np.isfinite(view.depths)
    depths = np.where(covered, 170 + 170 * view.depths / len(view.depths), 255).astype(np.uint8)
    for name, pixels in (
        (f"{prefix}.png", np.dstack([view.colors, covered * np.uint8(255)])),
        (f"{prefix}_depth.png", depths),
    ):
        with _writing(name):
            Image.fromarray(pixels).save(name)


def write_model(path: Path, geometry: Geometry) -> None:
    """A mesh keeps its texture coordinates, and names no images."""
    with _writing(path):
        if path.suffix.lower() == ".obj":
            path.write_text(_as_obj(geometry))
        elif isinstance(geometry, Mesh) and geometry.texture:
            path.write_text(_as_textured_ply(geometry))
        else:
            write_ply(path, geometry)


def _lines(form: str, *columns: Any) -> str:
    np.savetxt(text := io.StringIO(), np.column_stack(columns), form)
    return text.getvalue()


def _as_obj(geometry: Geometry) -> str:
    colors = [] if geometry.colors is None else [geometry.colors / 255]
    text = _lines("v" + " %.9g" * 3 * (1 + len(colors)), geometry.points, *colors)
    if not isinstance(geometry, Mesh):
        return text
    faces, texture = geometry.faces + 1, geometry.texture
    if texture is None:
        return text + _lines("f %d %d %d", faces)
    text += _lines("vt %.9g %.9g", texture.uvs.reshape(-1, 2))
    text += "".join(f"usemtl material{number:04}\n" for number in range(len(texture.images)))  # Keeps their order.
    corners = np.dstack([faces, np.arange(faces.size).reshape(-1, 3) + 1]).reshape(-1, 6)
    for run in np.split(np.arange(len(faces)), np.flatnonzero(np.diff(texture.image_of)) + 1):
        if (image := texture.image_of[run[0]]) < 0:
            text += _lines("f %d %d %d", faces[run])
        else:
            text += f"usemtl material{image:04}\n" + _lines("f %d/%d %d/%d %d/%d", corners[run])
    return text


def _as_textured_ply(mesh: Mesh) -> str:
    assert mesh.texture
    colors = [] if mesh.colors is None else [mesh.colors]
    header = ["ply", "format ascii 1.0", f"element vertex {len(mesh)}", *(f"property float {axis}" for axis in "xyz")]
    header += [f"property uchar {channel}" for channel in ("red", "green", "blue") if colors]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    header += ["property list uchar float texcoord", "property int texnumber", "end_header", ""]
    vertices = _lines("%.9g %.9g %.9g" + " %d %d %d" * len(colors), mesh.points, *colors)
    uvs, numbers = mesh.texture.uvs.reshape(-1, 6), mesh.texture.image_of
    return "\n".join(header) + vertices + _lines("3 %d %d %d 6" + " %.9g" * 6 + " %d", mesh.faces, uvs, numbers)
