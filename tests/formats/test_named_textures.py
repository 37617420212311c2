"""Images that are named beside a mesh, and video textures."""

import DracoPy
import numpy as np
import pytest
from PIL import Image

from gauge3d import InputError, Textured
from gauge3d.formats.loading import Input
from gauge3d.formats.video import read_frame

POINTS, FACES = np.array([(0.0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]), np.array([(0, 1, 2), (0, 2, 3)])
VERTICES = "".join(f"v {x} {y} {z}\nvt {x} {y}\n" for x, y, z in POINTS)
PLY = "ply\nformat ascii 1.0\nelement vertex 4\n" + "".join(f"property float {name}\n" for name in "xyzst")
PLY += "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
PLY += "".join(f"{x} {y} {z} {x} {y}\n" for x, y, z in POINTS) + "3 0 1 2\n3 0 2 3\n"
FILES = {
    "plain.obj": f"{VERTICES}f 1/1 2/2 3/3\nf 1/1 3/3 4/4\n".encode(),
    "lost_material.obj": f"mtllib gone.mtl\n{VERTICES}usemtl skin\nf 1/1 2/2 3/3 4/4\n".encode(),
    "plain.ply": PLY.encode(),
    "plain.drc": DracoPy.encode(POINTS, FACES, tex_coord=POINTS[:, :2].copy()),
}
IMAGE = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def load(folder, name, content, image="skin.png"):
    (folder / name).write_bytes(content)
    Image.fromarray(IMAGE).save(folder / "skin.png")
    source = Input(Textured(folder / name, folder / image), "reference")
    return source.take(), source


@pytest.mark.parametrize("name", FILES)
def test_a_mesh_takes_the_image_that_is_named_beside_it(tmp_path, name):
    mesh, source = load(tmp_path, name, FILES[name])
    np.testing.assert_array_equal(mesh.texture.images, [IMAGE])
    np.testing.assert_allclose(mesh.texture.uvs, mesh.points[mesh.faces][..., :2], atol=1e-3)
    assert (source.notes, source.describe()["texture"]["name"]) == ([], "skin.png")


@pytest.mark.parametrize(
    ("content", "image", "message"),
    [
        (FILES["plain.obj"], "gone.png", "the texture gone.png: cannot be read"),
        (FILES["plain.obj"], "mesh.obj", "the texture mesh.obj: is not one of PNG"),
        (f"{VERTICES}f 1 2 3\n".encode(), "skin.png", "no faces with texture coordinates"),
        (f"{VERTICES}usemtl a\nf 1/1 2/2 3/3\nusemtl b\nf 1/1 3/3 4/4\n".encode(), "skin.png", "need 2 textures"),
    ],
)
def test_a_texture_that_cannot_be_used_is_an_error(tmp_path, content, image, message):
    with pytest.raises(InputError, match=f"^mesh.obj: .*{message}"):
        load(tmp_path, "mesh.obj", content, image)


def test_frames_of_a_video(tmp_path):
    (halved := tmp_path / "a_2x2_yuv420p.yuv").write_bytes(bytes([0] * 6 + [0, 100, 200, 255, 128, 148]))
    assert read_frame(halved, 1).reshape(4, 3).tolist() == [
        [31, 0, 0],
        [131, 91, 100],
        [231, 191, 200],
        [255, 246, 255],
    ]
    (planar := tmp_path / "a_2x1_gbr444p.rgb").write_bytes(bytes(range(6)))
    assert read_frame(planar, 0).tolist() == [[[4, 0, 2], [5, 1, 3]]]
    with pytest.raises(InputError, match="holds 2 frames"):
        read_frame(halved, 2)


@pytest.mark.parametrize("name", ["a.yuv", "a_2x2_yuv420p10le.yuv", "a_2x2_yuv422p.yuv", "a_3x2_yuv420p.yuv"])
def test_a_video_that_would_be_misread_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(100))
    with pytest.raises(InputError, match=r"name must end|is not read|even width"):
        read_frame(tmp_path / name, 0)
