"""Helpers that test processes share."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from gauge3d import Mesh, Options, PointCloud
from gauge3d.geometry.mesh import MIRROR, REPEAT, Texture
from gauge3d.geometry.sample import sample_cloud, sample_mesh
from gauge3d.metrics import METRICS, by_module, gauge, load_module
from gauge3d.metrics.mpeg.comparison import Comparer
from gauge3d.metrics.mpeg.conditions import Conditions
from gauge3d.metrics.mpeg.peak import spacing_range
from gauge3d.metrics.pcqm.surface import project
from gauge3d.metrics.samples import sample_scenes
from gauge3d.metrics.subject import Subject
from gauge3d.options import OPTIONS
from gauge3d.render import splats
from gauge3d.render.camera_files import header_cameras
from gauge3d.render.cameras import cameras_around
from gauge3d.render.raster import draw
from gauge3d.render.similarity import compare_images
from gauge3d.render.tiles import model_of
from gauge3d.spatial import batches, shortlists
from gauge3d.spatial.batch_search import nearest_rows
from gauge3d.surface.painted import Surface
from gauge3d.surface.saliency import ms
from gauge3d.surface.saliency.basis import make_basis
from gauge3d.surface.topology import connect
from gauge3d.surface.weld import weld


def awkward_pair(count):
    """A small pair with a flat part, duplicates, normals and points that share a Morton cell."""
    rng = np.random.default_rng(0)
    points = rng.integers(0, 24, (count, 3)).astype(np.float64)
    points[: count // 2, 2] = 0
    points[1], points[2], points[-1] = points[0], points[0] + 1e-4, 1000
    points[3:23] = 7 + rng.uniform(0, 1e-5, (20, 3))
    points[23 : count // 8] = 9 + rng.uniform(0, 1e-5, (max(count // 8 - 23, 0), 3))
    colors = rng.integers(0, 256, (count, 3), dtype=np.uint8)
    reference = PointCloud(points, colors, rng.normal(size=(count, 3)), colors[:, 0])
    return reference, PointCloud(points[::-1] + np.array([0.5, 0, 0]), colors, reference.normals, colors[:, 1])


def awkward_meshes(count, near=False):
    """A small textured pair with a flipped face, in a box so large that it gives few samples, unless `near`."""
    meshes = []
    for seed in (0, 1):
        ring = sample_mesh(count, seed)
        faces = np.vstack([ring.faces[:1, ::-1], ring.faces[1:], len(ring) + np.arange(3)])
        points, rng = (
            np.vstack([ring.points, np.eye(3) + (0 if near else max(20_000 / count, 20))]),
            np.random.default_rng(seed),
        )
        uvs, image = rng.uniform(-1, 2, (len(faces), 3, 2)), rng.integers(0, 256, (5, 7, 3), dtype=np.uint8)
        texture = Texture(uvs, [image], np.arange(len(faces)) % 2 - 1)
        meshes.append(Mesh(points, faces, np.vstack([ring.colors, ring.colors[:3]]), texture))
    return meshes


@contextmanager
def impatient_searches():
    """Treat small clouds as large ones, and have most walks give up."""
    with (
        patch.multiple(shortlists, SMALL_TREE=0, _PATIENCE=3, _COST_OF_LISTS=0),
        patch.object(batches, "SMALL_TREE", 0),
    ):
        yield


def exercise_far_searches(device, count):
    """Searches that go on through shortlists: for the ties in a pair, and for the neighbours in a ragged batch."""
    reference, distorted = (Subject(cloud, device) for cloud in awkward_pair(count + 8))
    points = np.stack([subject.cloud.points for subject in (reference, distorted, *[reference] * 3)]).astype(np.float32)
    with impatient_searches():
        comparer = Comparer(reference, Conditions(), False, False)
        errors = comparer.compare(comparer.merge(distorted, False, False))
        projected = project(device, reference.indexed().points - 5000, distorted.indexed())
        own = batches.SortedBatch(device, device.upload(points / 8), [20, count + 5, 0, 1, 9])
        other = batches.SortedBatch(device, device.upload(points), [count, count // 2, 0, 0, 17])
        found = nearest_rows(own, other, 1, 2), nearest_rows(own, other, 3, 1), other.normals(), *projected
    return [errors, *(device.download(array).tolist() for array in found)]


def exercise_coarse_saliency(device, count):
    """On a third of the vertices, with the sources merged as in a crowd."""
    mesh = sample_mesh(count)
    welded = weld(device, mesh, mesh.box())
    with patch.object(ms, "_CROWD", 0):
        return ms.mesh_saliency(device, make_basis(device, welded, connect(device, welded), count // 3)).tolist()


def exercise_splats(device, count):
    """Two views, of which one is drawn in layers, and their likeness."""
    reference, distorted = sample_scenes((), np.float32, count, min(count // 4, 300))
    camera = header_cameras(reference.camera_lines)[1]
    first = splats.draw_splats(device, splats.splat_model(device, reference), camera)
    with patch.object(splats, "_MOST_LISTED", count // 8):
        second = splats.draw_splats(device, splats.splat_model(device, distorted), camera)
    return [device.download(first).tolist(), device.download(second).tolist(), compare_images(device, first, second)]


def exercise_kernels(device, count=300):
    """Launch every kernel on a device, and give all the numbers that come of it."""
    numbers = {}

    def measure(pair, module, metrics):
        reference, options = Subject(pair[0], device), Options(saliency=OPTIONS["saliency"].choices)
        options = options.changed(ibsm_size=min(count // 2, 300), ibsm_cameras=3)
        prepared = load_module(module)(reference, metrics, vars(options))
        (measurement,) = prepared.finish([prepared.score(Subject(pair[1], device, reference.box), metrics)])
        numbers[f"{len(numbers)}: {metrics}"] = [measurement.scores, measurement.details]

    for module, metrics in by_module(METRICS).items():
        on_meshes = any("faces" in METRICS[metric].needs for metric in metrics)
        if module not in ("gauge", "views"):
            pair = awkward_meshes(count, near=module == "ibsm") if on_meshes else awkward_pair(count)
            measure(pair, module, metrics)
    with patch.object(gauge, "choose_centres", partial(gauge.choose_centres, most=count // 8)):
        measure(awkward_pair(max(count, 160)), "gauge", ["gauge"])
    if count >= 1000:  # The awkward pair has only two MS-ISSM anchors. Many would take too long in the simulator.
        ball = sample_cloud(count)
        measure((ball, PointCloud(ball.points[::2], ball.colors[::2] & 0xF0)), "msissm", ["msissm"])
    measure(awkward_meshes(count), "mpeg", ["d2", "color"])
    mesh = awkward_meshes(count, near=True)[0]
    tinted = replace(mesh.texture, tints=mesh.colors[mesh.faces] / 255, wraps=np.array([(MIRROR, REPEAT)]))
    camera = cameras_around(mesh.box(), min(count // 3, 100), 3)[1]
    view = draw(device, model_of(Surface(device, mesh.changed(texture=tinted))), camera)
    numbers["a view"] = [view.colors.tolist(), view.depths.tolist()]
    reference, distorted = (Subject(cloud, device) for cloud in awkward_pair(count))
    comparer = Comparer(reference, Conditions(), False, False)
    comparer.use_normals(None, reference)
    numbers["estimated normals"] = comparer.compare(comparer.merge(distorted, False, False))
    numbers["spacing"] = spacing_range(device, comparer.reference.index.forest)
    shared = reference.nearest_in(distorted, 35), *reference.frames(5)
    numbers["neighbourhoods"] = [device.download(array).tolist() for array in shared]
    numbers["coarse saliency"] = exercise_coarse_saliency(device, count)
    numbers["splats"] = exercise_splats(device, count)
    numbers["far searches"] = exercise_far_searches(device, count)
    return numbers
