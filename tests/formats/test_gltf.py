"""glTF is read as its specification says."""

import json
import math

import DracoPy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gauge3d
from formats import writers
from formats.gltf_writer import Scene
from gauge3d import InputError
from gauge3d.formats.bundle import bundle

POINTS, COLORS = writers.random_cloud(3, 100)
FACES = writers.grid_faces(10)
# A narrow strip, which has few samples.
STRIP, HALVES = np.array([[0, 0, 0], [1, 0, 0], [0, 0.01, 0], [1, 0.01, 0]]), writers.grid_faces(2)
UVS = np.array([[0, 0.5], [1, 0.5], [0, 0.5], [1, 0.5]])
RAMP = np.broadcast_to(np.linspace(0, 255, 16)[None, :, None], (2, 16, 3)).astype(np.uint8)
TURN = Rotation.from_euler("z", 90, degrees=True)


def linear(srgb):
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


@pytest.fixture
def read(load):
    return lambda scene: load("scene.glb", scene.glb())


def strip(pixels=RAMP, uvs=UVS, factor=(1, 1, 1), colors=None, **sampler):
    scene, extra = Scene(), {} if colors is None else {"COLOR_0": colors}
    material = scene.material(pixels, factor, **sampler)
    return scene.node(scene.primitive(STRIP, HALVES, material, TEXCOORD_0=uvs, **extra))


def rgb_psnr(reference, distorted):
    scores = gauge3d.score(reference, distorted, ["color"]).scores
    return min(scores[f"{channel}_psnr"] for channel in ("y", "cb", "cr"))


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535)])
def test_whole_numbers_inside_draco_take_their_accessors_scale(read, dtype, top):
    scene, colors = Scene(), (COLORS.astype(int) * (top // 255)).astype(dtype)
    packed = DracoPy.encode(POINTS, FACES, quantization_bits=0, preserve_order=True, generic_attributes={7: colors})
    position = next(item["unique_id"] for item in DracoPy.decode(packed).attributes if item["attribute_type"] == 0)
    stored = scene.accessor(POINTS, stored=False), scene.accessor(colors, dtype, stored=False, normalized=True)
    primitive = scene.primitive(stored[0], FACES, COLOR_0=stored[1])
    draco = {"bufferView": scene.view(packed), "attributes": {"POSITION": position, "COLOR_0": 7}}
    mesh = read(scene.node(primitive | {"extensions": {"KHR_draco_mesh_compression": draco}}))
    np.testing.assert_array_equal(mesh.points[mesh.faces], POINTS[FACES])
    np.testing.assert_array_equal(mesh.colors[mesh.faces], COLORS[FACES])


def test_markers_beside_a_cloud_are_left_out_with_a_note(read):
    scene = Scene()
    lines = scene.primitive(STRIP) | {"mode": 1}
    cloud = read(scene.node(scene.primitive(STRIP, HALVES), lines).node(scene.primitive(POINTS)))
    np.testing.assert_array_equal(cloud.points, POINTS)
    detail = "left out triangles with 4 vertices and lines with 4 vertices beside its points"
    assert (cloud.kind, cloud.notes()) == ("cloud", [{"code": "left_out", "detail": detail}])


def test_many_points_beside_many_triangles_are_refused(read):
    scene = Scene()
    with pytest.raises(InputError, match="both 50 points and triangles with 100 vertices"):
        read(scene.node(scene.primitive(POINTS, FACES), scene.primitive(POINTS[:50])))


def test_only_the_points_that_are_indexed_are_drawn(read):
    scene = Scene()
    cloud = read(scene.node(scene.primitive(POINTS, [5, 3], COLOR_0=COLORS / 255) | {"mode": 0}))
    assert (cloud.points.tolist(), cloud.colors.tolist()) == (POINTS[[5, 3]].tolist(), COLORS[[5, 3]].tolist())


def test_each_instance_is_placed_within_its_node(read):
    scene = Scene()
    instances = {
        "TRANSLATION": scene.accessor([[0, 0, 0], [7, 0, 0]]),
        "ROTATION": scene.accessor(np.rint([[0, 0, 0, 32767], TURN.as_quat() * 32767]), "i2", normalized=True),
        "SCALE": scene.accessor([[1, 1, 1], [-2, 1, 1]]),
    }
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": instances}}
    scene.document["extensionsRequired"] = list(extensions)
    primitive = scene.primitive(POINTS, FACES, COLOR_0=COLORS / 255)
    mesh = read(scene.node(primitive, scale=[3, 3, 3], extensions=extensions))
    second = TURN.apply(POINTS * (-2, 1, 1)) + np.array([7, 0, 0])
    expected = 3 * np.concatenate([POINTS[FACES], second[FACES[:, ::-1]]])
    np.testing.assert_allclose(mesh.points[mesh.faces], expected, atol=1e-9)
    np.testing.assert_array_equal(mesh.colors, np.tile(COLORS, (2, 1)))


def test_too_many_instances_are_refused_before_they_are_made(read):
    scene = Scene()
    many = scene.add("accessors", count=3_000_000, componentType=5126, type="VEC3")
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": many}}}
    with pytest.raises(InputError, match="too large: 300,000,000 points"):
        read(scene.node(scene.primitive(POINTS, FACES), extensions=extensions))


def test_a_skin_places_a_mesh_by_its_joints_and_not_by_its_node(read):
    scene, share = Scene(), np.linspace(0, 1, 100)[:, None]
    scene.node(translation=[0, 0, 5], children=[1]).add("nodes", rotation=TURN.as_quat().tolist())
    bind = np.diag([2.0, 2, 2, 1])
    bind[:3, 3] = 1, 0, 0
    skin = scene.add("skins", joints=[0, 1], inverseBindMatrices=scene.accessor([np.eye(4), bind.T]))
    joints, weights = scene.accessor([[0, 1, 0, 0]] * 100, "u1"), np.hstack([1 - share, share, 0 * share, 0 * share])
    primitive = scene.primitive(POINTS, FACES, JOINTS_0=joints, WEIGHTS_0=weights, NORMAL=[[1, 0, 0]] * 100)
    mesh = read(scene.node(primitive, skin=skin, translation=[99, 0, 0]))
    expected = (1 - share) * POINTS + share * TURN.apply(2 * POINTS + (1, 0, 0)) + (0, 0, 5)
    np.testing.assert_allclose(mesh.points, expected, atol=1e-3)
    np.testing.assert_allclose(mesh.normals[[0, -1]], [[1, 0, 0], [0, 1, 0]], atol=1e-6)


@pytest.mark.parametrize(("node", "weight"), [({}, 0.5), ({"weights": [0, 2]}, 2)])
def test_default_morph_weights_apply(read, node, weight):
    scene = Scene()
    targets = [{"POSITION": scene.accessor(shift)} for shift in (POINTS, POINTS[::-1])]
    mesh = read(scene.node(scene.primitive(POINTS, FACES) | {"targets": targets}, mesh={"weights": [0, 0.5]}, **node))
    np.testing.assert_array_equal(mesh.points, POINTS + weight * POINTS[::-1])


def test_a_sparse_accessor_without_a_view_starts_from_zeros(read):
    scene = Scene()
    rows = {"bufferView": scene.view(bytes([2, 9])), "componentType": 5121}
    sparse = {"count": 2, "indices": rows, "values": {"bufferView": scene.view(POINTS[:2].tobytes())}}
    cloud, expected = read(scene.node(scene.primitive(scene.accessor(POINTS, stored=False, sparse=sparse)))), 0 * POINTS
    expected[[2, 9]] = POINTS[:2]
    np.testing.assert_array_equal(cloud.points, expected)


def test_a_factor_and_vertex_colours_multiply_an_image_in_linear_light(read):
    tint = np.array([0.5, 0.2, 1])
    steps = linear(np.arange(256) / 255)
    baked = np.abs(linear(RAMP / 255)[..., None] * tint[:, None] - steps).argmin(axis=-1)
    by_factor, by_vertices = read(strip(factor=tint.tolist())), read(strip(colors=[tint] * 4))
    np.testing.assert_allclose(by_factor.texture.images[0], baked, atol=1)
    assert rgb_psnr(by_factor, by_vertices) > 50
    assert rgb_psnr(read(strip()), by_factor) < 20
    assert rgb_psnr(read(strip()), by_vertices) < 20


def test_wrap_modes(read):
    same_as = {10497: [RAMP, RAMP], 33071: [RAMP, 0 * RAMP + 255], 33648: [RAMP, RAMP[:, ::-1]]}
    meshes = {mode: read(strip(uvs=UVS * (1.9, 1) + (0.05, 0), wrapS=mode)) for mode in same_as}
    for mode, halves in same_as.items():
        unrolled = read(strip(np.hstack(halves), UVS * (0.95, 1) + (0.025, 0)))
        for other, mesh in meshes.items():
            assert rgb_psnr(unrolled, mesh) > 60 if other == mode else rgb_psnr(unrolled, mesh) < 20


def test_plain_materials_colour_their_parts(read):
    scene = Scene()
    factors = [1, 0, 0], linear(np.array([0.2, 0.4, 0.6])).tolist()
    mesh = read(scene.node(*(scene.primitive(STRIP, HALVES, scene.material(factor=factor)) for factor in factors)))
    assert mesh.colors[[0, 4]].tolist() == [[255, 0, 0], [51, 102, 153]]


def test_a_black_material_shows_the_image_that_it_emits(read):
    scene = strip(factor=(0, 0, 0))
    scene.document["materials"][0] |= {"emissiveFactor": [1, 1, 1], "emissiveTexture": scene.texture(255 - RAMP)}
    np.testing.assert_array_equal(read(scene).texture.images[0], 255 - RAMP)


@pytest.mark.parametrize(("space", "stored"), [("linear", linear(COLORS / 255)), ("srgb", COLORS / 255)])
def test_vertex_colours_are_set_against_another_format_only_once_their_space_is_given(tmp_path, space, stored):
    scene, path, cloud = Scene(), tmp_path / "a.glb", gauge3d.PointCloud(POINTS, COLORS)
    path.write_bytes(scene.node(scene.primitive(POINTS, COLOR_0=stored)).glb())
    for pair in (cloud, path), (path, cloud):
        result = gauge3d.score(*pair)
        assert ("y_psnr" in result.scores, result.scores["d1_mse"]) == (False, 0)
        assert "a.glb could be linear" in result.skipped["color"]
        with pytest.raises(InputError, match="--gltf-colors") as caught:
            gauge3d.score(*pair, ["color"])
        assert caught.value.code == "ambiguous_colors"
        assert gauge3d.score(*pair, ["color"], gltf_colors=space).scores["y_psnr"] == math.inf
    assert gauge3d.score(path, path, ["color"]).scores["y_psnr"] == math.inf


def test_vertex_colours_that_run_to_255_are_not_clipped_to_white(read):
    scene = Scene()
    np.testing.assert_array_equal(read(scene.node(scene.primitive(POINTS, COLOR_0=COLORS))).colors, COLORS)


def test_a_gltf_with_its_parts_inside_beside_it_or_in_a_bundle(tmp_path, load):
    path = strip().write_with_side_files(tmp_path / "scene.gltf", RAMP)
    for mesh in load("upload", strip().gltf()), gauge3d.read(path), load("scene.gltf", bundle(path)):
        np.testing.assert_array_equal(mesh.points, STRIP.astype(np.float32))
        np.testing.assert_array_equal(mesh.texture.images[0], RAMP)
    (tmp_path / "skin é.png").unlink()
    assert "'skin é.png' cannot be read" in gauge3d.read(path).color_note
    (tmp_path / "parts/my data.bin").write_bytes(bytes(8))
    with pytest.raises(InputError, match=r"truncated: .*my%20data"):
        gauge3d.read(path)


def test_a_gltf_reads_nothing_outside_its_folder(tmp_path):
    scene, path = strip(), tmp_path / "inner/scene.gltf"
    (tmp_path / "data.bin").write_bytes(scene.binary)
    path.parent.mkdir()
    for uri in "../data.bin", "%2E%2E/data.bin", str(tmp_path / "data.bin"):
        path.write_bytes(scene.gltf(uri))
        assert bundle(path) is None
        with pytest.raises(InputError, match="cannot be read from its folder") as caught:
            gauge3d.read(path)
        assert caught.value.code == "missing_side_file"


def test_splats_and_other_json_are_refused(read, load):
    scene = Scene()
    scene.document["extensionsUsed"] = ["KHR_gaussian_splatting"]
    with pytest.raises(InputError, match="Gaussian splats"):
        read(scene.node(scene.primitive(POINTS)))
    with pytest.raises(InputError, match="JSON, but not a glTF"):
        load("a.gltf", json.dumps({"error": "not found"}).encode())
