"""Meshes, their polygons and their textures."""

import numpy as np
import pytest

import gauge3d
from formats import writers
from gauge3d.formats.bundle import bundle
from gauge3d.formats.file import File
from gauge3d.formats.gltf.container import Container
from gauge3d.formats.loading import Input
from gauge3d.formats.ply import write_ply
from gauge3d.formats.source import NamedFile

POINTS, COLORS = writers.random_cloud(1, 25)
FACES = writers.grid_faces(5)
FILES = writers.mesh_files(POINTS, FACES)
PIXELS = COLORS[:6].reshape(2, 3, 3)
SQUARE, UVS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float), [[0, 0], [1, 0], [1, 0.5]]
OBJ = "mtllib my mesh.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 .5\n"
OBJ += "usemtl skin\nf 1/1 2/2 \\\n 3/3\nusemtl paint\nf -4 -2 -1\n"
MTL = "newmtl skin\r\nKd .8 .8 .8\r\nmap_Kd -bm 1 -s 1 1 1 {}\r\nnewmtl paint\r\nKd 1 0 0.2\r\n"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model/maps").mkdir(parents=True)
    (tmp_path / "model/maps/skin é.png").write_bytes(writers.png(PIXELS))
    (tmp_path / "model/my mesh.mtl").write_bytes(MTL.format("Maps\\skin é.PNG").encode())
    (tmp_path / "model/mesh.obj").write_text(OBJ)
    return tmp_path / "model/mesh.obj"


def assert_textured(mesh):
    assert mesh.color_note is None
    np.testing.assert_array_equal(mesh.texture.images[mesh.texture.image_of[0]], PIXELS)
    np.testing.assert_array_equal(mesh.texture.uvs[0], UVS)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_triangles(load, name):
    for mesh in load(name, FILES[name]()), load("upload", FILES[name]()):
        np.testing.assert_array_equal(mesh.points[mesh.faces], POINTS[FACES])


def test_a_written_mesh_reads_back_and_is_described(tmp_path):
    write_ply(tmp_path / "mesh.ply", gauge3d.Mesh(POINTS, FACES, COLORS))
    source = Input(gauge3d.read(tmp_path / "mesh.ply"), "reference")
    mesh = source.take()
    np.testing.assert_array_equal(mesh.faces, FACES)
    np.testing.assert_array_equal(mesh.colors, COLORS)
    assert source.describe() == {"name": "reference", "sha256": None, "points": 25, "faces": 32}


@pytest.mark.parametrize("seed", range(8))
def test_concave_polygons_are_covered_once(load, seed):
    rng = np.random.default_rng(seed)
    outlines = [[(0, 0), (2, 1), (4, 0), (2, 3)], [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]]
    flat = np.concatenate([np.roll(outline, seed, axis=0) for outline in outlines] + [SQUARE[:3, :2]])
    axes = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
    points, polygons = flat @ axes, [range(4), range(4, 12), range(12, 15)]
    plys = [
        writers.ply(writers.named("x y z", points, "f8"), form, polygons) for form in ("ascii", *writers.PLY_ORDERS)
    ]
    for content in writers.obj(points, polygons), writers.off(points, polygons), *plys:
        mesh = load("polygons", content)
        a, b, c = mesh.points[mesh.faces.T]
        areas = np.cross(b - a, c - a) @ np.cross(*axes) / 2
        assert (mesh.polygons, areas.min() > -1e-12, areas.sum()) == (3, True, pytest.approx(4 + 7 + 0.5))


def test_an_obj_and_its_bundle_have_the_same_texture(model, load):
    packed = bundle(model)
    for mesh in gauge3d.read(model), load("mesh.obj", packed):
        assert_textured(mesh)
        assert mesh.texture.images[mesh.texture.image_of[1]].tolist() == [[[255, 0, 51]]]
    model.touch()
    assert bundle(model) == packed
    assert bundle(model.with_name("my mesh.mtl")) is None


def test_a_zip_of_a_folder(load):
    members = {"a/m.obj": OBJ, "a/my mesh.mtl": MTL.format("../maps/s.png"), "maps/s.png": writers.png(PIXELS)}
    assert_textured(load("m.zip", writers.zipped(members | {"__MACOSX/a/._m.obj": "", "readme.txt": "Hello"})))


def test_a_textured_ply(model, load):
    columns = writers.named("x y z", SQUARE[:3], "f4") | writers.named("s t", UVS, "f4")
    path = model.with_name("mesh.ply")
    path.write_bytes(writers.ply(columns, faces=[(0, 1, 2)], comments=["TextureFile maps/skin é.png"]))
    assert_textured(gauge3d.read(path))
    assert_textured(load("mesh.ply", bundle(path)))


@pytest.mark.parametrize("route", ["../outside.png", "absolute", "link.png", "missing.png", "my mesh.mtl"])
def test_an_image_that_is_outside_missing_or_broken_leaves_a_note(model, tmp_path, load, route):
    outside = tmp_path / "outside.png"
    outside.write_bytes(writers.png(PIXELS))
    model.with_name("link.png").symlink_to(outside)
    model.with_name("my mesh.mtl").write_text(MTL.format(outside if route == "absolute" else route))
    for mesh in gauge3d.read(model), load("mesh.obj", bundle(model)):
        assert (mesh.texture, mesh.colors, len(mesh.faces)) == (None, None, 2)
        assert mesh.color_note.startswith("the image")


def test_an_upload_reads_nothing_beside_itself(model):
    source = Input(NamedFile(model, "mesh.obj"), "reference")
    assert source.take().texture is None
    assert "'my mesh.mtl' did not come with it" in source.describe()["color_note"]
    model.with_name("mesh.zip").write_bytes(writers.zipped({"mesh.obj": OBJ}))
    assert "is not in the zip" in gauge3d.read(model.with_name("mesh.zip")).color_note


def test_a_textured_glb(model, load):
    arguments = SQUARE[:3], [0, 1, 2], [(u, 1 - v) for u, v in UVS], writers.png(PIXELS)
    assert_textured(load("mesh.glb", writers.glb(*arguments)))
    model.with_name("mesh.glb").write_bytes(writers.glb(*arguments, images=[{"uri": "maps/skin é.png"}]))
    assert "outside the GLB" in gauge3d.read(model.with_name("mesh.glb")).color_note


def test_a_glb_image_is_copied_once():
    content = writers.glb(SQUARE[:3], [0, 1, 2], UVS, writers.png(PIXELS))
    glb = Container(File(np.frombuffer(content, np.uint8), "a.glb"))
    assert glb.image(0) is glb.image(0)


def test_a_ply_with_coordinates_on_its_faces(model):
    header = "ply\nformat ascii 1.0\ncomment TextureFile unused.png\ncomment TextureFile maps/skin é.png\n"
    header += "element vertex 3\nproperty float x\nproperty float y\nproperty float z\nelement face 1\n"
    header += "property list uchar int vertex_indices\nproperty list uchar float texcoord\nproperty int texnumber\n"
    body = "end_header\n0 0 0\n1 0 0\n1 1 0\n3 0 1 2 6 0 0 1 0 1 0.5 1\n"
    model.with_name("mesh.ply").write_bytes((header + body).encode())
    assert_textured(gauge3d.read(model.with_name("mesh.ply")))


def test_glb_nodes_are_put_in_place(load):
    turned = {"mesh": 0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]}
    nodes = [{"mesh": 0, "translation": [0, 0, 5], "children": [1]}, turned]
    mesh = load("scene.glb", writers.glb(SQUARE, [0, 1, 3, 2], mode=5, nodes=nodes))
    assert mesh.faces.tolist() == [[0, 1, 3], [1, 2, 3], [4, 5, 7], [5, 6, 7]]
    np.testing.assert_allclose(mesh.points[[2, 6]], [[1, 1, 5], [-1, 2, 5]], atol=1e-12)


@pytest.mark.parametrize(
    ("kd", "factor", "note"),
    [
        ("0.2 0 1", (0.2, 0, 1), "multiplies"),
        ("0.2", 0.2, "multiplies"),
        ("0.8 0.8 0.8", 1, "ignored"),
        ("0 0 0", 1, "ignored"),
        ("1 1 1", 1, None),
    ],
)
def test_kd_multiplies_an_image_unless_it_is_an_exporters_default(model, kd, factor, note):
    model.with_name("my mesh.mtl").write_text(MTL.format("maps/skin é.png").replace(".8 .8 .8", kd))
    mesh = gauge3d.read(model)
    np.testing.assert_array_equal(mesh.texture.images[mesh.texture.image_of[0]], np.rint(PIXELS * np.array(factor)))
    assert [(each["code"], note in each["detail"]) for each in mesh.notes()] == [("material_tint", True)] * bool(note)


def test_a_byte_order_mark_hides_no_line_of_an_obj_or_its_materials(model, load):
    model.write_text("\ufeff" + "".join("\ufeff" + line for line in OBJ.replace("\\\n", "").splitlines(keepends=True)))
    model.with_name("my mesh.mtl").write_text(MTL.format("maps/skin é.png").replace("map_Kd", "\ufeffmap_Kd"))
    assert_textured(gauge3d.read(model))
    np.testing.assert_array_equal(gauge3d.read(model).points, SQUARE)
    for hidden in "\u200bv 4 5 6", "v\u00a04 5 6":
        with pytest.raises(gauge3d.InputError, match="line 2"):
            load("a.obj", f"v 1 2 3\n{hidden}\nv 7 8 9\n".encode())


def test_a_cloud_with_a_few_faces_is_not_scored_as_those_faces(load):
    points = writers.random_cloud(0, 3000)[0]
    for content in writers.obj(points, [(0, 1, 2)]), writers.ply(writers.named("x y z", points, "f4"), faces=FACES):
        with pytest.raises(gauge3d.InputError, match="a cloud with markers"):
            load("upload", content)
    (note,) = load("a.obj", writers.obj(points, writers.grid_faces(20))).notes()
    assert note == {"code": "left_out", "detail": "left out 2,600 of 3,000 vertices, which no face uses"}


def test_one_colour_under_a_missing_texture_is_not_scored_in_its_place(load):
    def score(colors):
        columns = writers.named("x y z", SQUARE[:3] * (1, 0.01, 1), "f4") | writers.named("s t", UVS, "f4")
        columns |= writers.named("red green blue", colors, "u1")
        mesh = load("a.ply", writers.ply(columns, faces=[(0, 1, 2)], comments=["TextureFile lost.png"]))
        return gauge3d.score(mesh, mesh, ["color"])

    assert score(COLORS[:3]).scores["y_psnr"] == np.inf
    with pytest.raises(gauge3d.InputError, match=r"only the one colour that lay under its texture .*lost\.png"):
        score(np.full((3, 3), 255))


def test_dracos_whole_coordinates_are_exact_or_refused(load):
    def as_int32(points):
        """An uncompressed cloud with one attribute: three int32 for each position."""
        counts = len(points).to_bytes(4, "little") + bytes([1, 1])
        return b"DRACO\2\3\0\0\0\0" + counts + bytes([0, 5, 3, 0, 0, 0]) + points.astype("<i4").tobytes()

    points = np.abs(POINTS).astype(int) + 2**23
    np.testing.assert_array_equal(load("a.drc", as_int32(points)).points, points)
    with pytest.raises(gauge3d.InputError, match=r"more digits .* draco_decoder"):
        load("a.drc", as_int32(points + 2**24))


@pytest.mark.parametrize("suffix", ["ply", "off"])
def test_colours_of_faces_do_not_go_unscored_in_silence(tmp_path, suffix):
    properties = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    headers = {
        "off": "OFF\n3 1 0\n",
        "ply": "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face 1\nproperty list uchar int vertex_indices\n{properties}end_header\n",
    }
    (path := tmp_path / f"painted.{suffix}").write_text(headers[suffix] + "0 0 0\n9 0 0\n0 1 0\n3 0 1 2 255 0 0\n")
    assert "belong to its faces" in gauge3d.score(path, path).skipped["color"]
