"""`gauge3d info`: show what is read from a file."""

import argparse
import json
from typing import Any

from gauge3d.compute import get_device
from gauge3d.errors import InputError
from gauge3d.formats.loading import Input
from gauge3d.geometry.cloud import PointCloud
from gauge3d.geometry.mesh import Mesh
from gauge3d.geometry.splats import Splats
from gauge3d.metrics.mpeg.peak import default_peak
from gauge3d.metrics.subject import Subject
from gauge3d.options import READING_OPTIONS, Options
from gauge3d.spatial.index import distinct_runs, sort_points
from gauge3d.surface.weld import weld
from gauge3d_cli.table import printable

_SHOWN_IN_ROWS = ("dropped_points", "missing_colors", "missing_texture")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    for option in READING_OPTIONS:
        parser.add_argument("--" + option.name.replace("_", "-"), choices=option.choices or None, help=option.help)
    parser.add_argument("--json", action="store_true", help="print a JSON object")


def run(args: argparse.Namespace) -> int:
    source = Input(args.file, "file", Options(columns=args.columns, gltf_colors=args.gltf_colors).reading)
    geometry = source.take()
    positions = geometry if isinstance(geometry, PointCloud) else PointCloud(geometry.points)
    facts = {
        "kind": geometry.kind,
        "faces": 0,
        "dropped": 0,
        **source.describe(),
        "duplicates": len(positions) - _count_distinct(positions),
        "kept": _welded(geometry) if isinstance(geometry, Mesh) else {"points": len(positions), "faces": 0},
        "color": geometry.has("colors"),
        "texture": geometry.has("texture"),
        "normals": geometry.normals is not None,
        "reflectance": geometry.has("reflectance"),
        "min": geometry.low.tolist(),
        "max": geometry.high.tolist(),
        "bit_depth": _bit_depth(positions),
        "notes": geometry.notes(),
    }
    if isinstance(geometry, Splats):
        facts |= {"degree": geometry.degree, "cameras": len(geometry.camera_lines)}
    if args.json:
        print(json.dumps(facts, indent=1, allow_nan=False))
    else:
        for label, text in _rows(facts).items():
            print(f"{label:12}{printable(text)}")
        for note in facts["notes"]:
            if note["code"] not in _SHOWN_IN_ROWS:
                print(f"{'note':12}{printable(note['detail'])}")
    return 0


def _count_distinct(cloud: PointCloud) -> int:
    device = get_device("cpu")
    return len(distinct_runs(device, sort_points(device, cloud.points, cloud.low, cloud.longest_side).points)) - 1


def _welded(mesh: Mesh) -> dict[str, int]:
    try:
        welded = weld(get_device("cpu"), mesh)
    except InputError:  # No face has any area, which is worth showing.
        return {"points": 0, "faces": 0}
    return {"points": len(welded.points), "faces": len(welded.faces)}


def _bit_depth(cloud: PointCloud) -> int | None:
    """That from which the geometry PSNRs take their peak, if they do."""
    try:
        peak, source = default_peak(Subject(cloud, get_device("cpu")))
    except InputError:  # It has no size, or is too large to score.
        return None
    return int(peak).bit_length() if source == "bit depth" else None


def _rows(facts: dict[str, Any]) -> dict[str, str]:
    kept, is_mesh = facts["kept"], facts["kind"] == "mesh"
    points = [f"{facts['points']:,}"]
    if facts["dropped"]:
        points.append(f"{facts['dropped']:,} dropped as not finite")
    if is_mesh or facts["dropped"]:
        points.append(f"{kept['points']:,} {'after welding' if is_mesh else 'kept'}")
    rows = {"file": facts["name"], "kind": facts["kind"], "points": "; ".join(points)}
    if is_mesh:
        rows["faces"] = f"{facts['faces']:,}; {kept['faces']:,} triangles after triangulating and welding"
    if facts["kind"] == "splats":
        rows |= {"harmonics": f"degree {facts['degree']}", "cameras": f"{facts['cameras']:,} in its header"}
    attributes = [name for name in ("color", "texture", "normals", "reflectance") if facts[name]]
    rows |= {
        "duplicates": f"{facts['duplicates']:,}",
        **{corner: " ".join(f"{value:.12g}" for value in facts[corner]) for corner in ("min", "max")},
        "bit depth": str(facts["bit_depth"] or "none"),
        "attributes": ", ".join(attributes) or "none",
    }
    return rows | ({"no texture" if is_mesh else "no colours": facts["color_note"]} if "color_note" in facts else {})
