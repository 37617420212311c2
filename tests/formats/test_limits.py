"""What is past a limit is refused before memory is taken for it, and an image takes little more than its pixels."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tracemalloc

import DracoPy
import numpy as np
import pytest
import zstandard
from PIL import Image

import gauge3d
from formats import writers
from gauge3d import InputError
from gauge3d.formats import compression, images
from gauge3d.formats.bundle import bundle

POINTS, COLORS = writers.random_cloud(0, 36)
FACES = writers.grid_faces(6)
FILES = {
    name: write() for name, write in (writers.cloud_files(POINTS, COLORS) | writers.mesh_files(POINTS, FACES)).items()
}
MANY = 201_000_000
HEADS = {
    "a.ply": FILES["binary.ply"].replace(b"vertex 36", b"vertex %d" % MANY),
    "faces.ply": FILES["binary-mesh.ply"].replace(b"face 50", b"face %d" % MANY),
    "a.pcd": FILES["binary.pcd"].replace(b" 36\n", b" %d\n" % MANY),
    "a.las": FILES["cloud.las"][:107] + struct.pack("<I", MANY) + FILES["cloud.las"][111:],
    "a.npy": FILES["cloud.npy"].replace(b"(36, 6), }       ", b"(%d, 6), }" % MANY),
    "a.off": FILES["mesh.off"].replace(b"\n36 ", b"\n%d " % MANY),
}
MEGABYTE = bytes(1 << 20)


def zstd_with_zeros(head, megabytes):
    return zstandard.compress(head) + zstandard.compress(MEGABYTE) * megabytes


def refused_within(megabytes, read, match="too large: 201,000,000"):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=match) as caught:
            read()
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()
    assert caught.value.code == "too_large"


@pytest.mark.parametrize("name", HEADS)
def test_a_header_is_checked_before_the_rest_is_decompressed(load, name):
    head = HEADS[name]
    zipped = writers.zipped({name: head + MEGABYTE * 30})
    for content in zstd_with_zeros(head, 3000), gzip.compress(head) + gzip.compress(MEGABYTE) * 300, zipped:
        refused_within(20, lambda content=content: load("upload", content))


def test_a_bundle_does_not_decompress_a_plys_body(tmp_path):
    (tmp_path / "a.ply.zst").write_bytes(zstd_with_zeros(FILES["binary.ply"], 300))
    tracemalloc.start()
    assert bundle(tmp_path / "a.ply.zst") is None
    assert tracemalloc.get_traced_memory()[1] < 20 << 20
    tracemalloc.stop()


def test_what_expands_too_far_is_measured_without_being_kept(load, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BYTES", 400 << 20)
    refused_within(100, lambda: load("a.xyz.zst", zstd_with_zeros(b"1 2 3\n", 401)), "once decompressed")


def varying(number):
    return bytes((number >> shift) & 0x7F | 0x80 for shift in range(0, 28, 7)) + b"\0"


def draco_files():
    """Each kind of stream, with its count of points or faces replaced."""
    for metadata in False, True:
        start = 11 + metadata * len(b"\0\x01\x11quantization_bits\x04\x0e\0\0\0\0")
        cloud = DracoPy.encode(POINTS, create_metadata=metadata)
        yield cloud, cloud[:start] + struct.pack("<I", MANY) + cloud[start + 4 :]
        for sequential in False, True:
            mesh = DracoPy.encode(POINTS, FACES, create_metadata=metadata, preserve_order=sequential)
            for at in (start + (not sequential) + which for which in range(2)):
                yield mesh, mesh[:at] + varying(MANY) + mesh[at + 1 :]


def test_dracos_counts_are_checked_before_it_decodes(load, monkeypatch):
    for sound, oversized in draco_files():
        assert len(load("a.drc", sound)) == 36
        with monkeypatch.context() as patch:
            patch.delattr(DracoPy, "decode")
            refused_within(1, lambda oversized=oversized: load("a.drc", oversized))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_under_a_cap_on_memory_the_other_decodes_keep_their_results(tmp_path):
    (tmp_path / "good.ply").write_bytes(FILES["binary.ply"])
    (tmp_path / "packed.ply.zst").write_bytes(zstd_with_zeros(HEADS["a.ply"], 3000))
    for name, size in ("a.ply", 15 * MANY), ("a.bin", 16 * MANY):
        with (tmp_path / name).open("wb") as sparse:
            sparse.write(HEADS.get(name, b""))
            sparse.truncate(size + 1000)
    gauge3d.score(tmp_path / "good.ply", tmp_path / "good.ply", ["d1"])  # So that its kernels are in the cache.
    command = 'ulimit -v 1000000; export OPENBLAS_NUM_THREADS=1 GAUGE3D_THREADS=1; exec "$0" -m gauge3d_cli score "$@"'
    arguments = ["good.ply", "packed.ply.zst", "a.ply", "a.bin", "good.ply", "--metric=d1", "--device=cpu", "--json"]
    outcome = subprocess.run(["sh", "-c", command, sys.executable, *arguments], cwd=tmp_path, capture_output=True)
    assert outcome.returncode == 2, outcome.stderr
    codes = [result["error"] and result["error"]["code"] for result in json.loads(outcome.stdout)]
    assert codes == ["too_large", "too_large", "too_large", None]


@pytest.mark.parametrize(
    "form",
    [
        "1.png",
        "L.png",
        "P.png",
        "LA.png",
        "RGB.png",
        "RGBA.png",
        "L.jpeg",
        "RGB.jpeg",
        "CMYK.jpeg",
        "RGB.tiff",
        "P.gif",
    ],
)
def test_an_image_that_is_decoded_in_place_and_in_strips_is_the_same(monkeypatch, form):
    mode, kind = form.split(".")
    pixels = np.random.default_rng(0).integers(0, 256, (37, 23, 3), np.uint8)
    encoded = writers.saved(Image.fromarray(pixels).convert(mode).save, kind)
    expected = np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB"))
    monkeypatch.setattr(images, "_IN_PLACE_FROM", 0)
    monkeypatch.setattr(images, "_STRIP", 100)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    np.testing.assert_array_equal(images.decode_image(encoded), expected)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("kind", ["png", "ppm", "tiff"])
def test_an_image_of_16_bits_is_scaled_and_not_clipped(monkeypatch, kind):
    monkeypatch.setattr(images, "_IN_PLACE_FROM", 0)
    encoded = writers.saved(Image.fromarray(COLORS.astype(np.uint16) * 257).save, kind)
    np.testing.assert_array_equal(images.decode_image(encoded), np.repeat(COLORS[..., None], 3, axis=2))


@pytest.mark.skipif(sys.platform != "linux", reason="the peak of memory is read as Linux gives it")
@pytest.mark.parametrize(("mode", "bytes_per_pixel"), [("1", 3), ("RGB", 4)])
def test_a_large_image_takes_little_more_than_its_pixels(tmp_path, mode, bytes_per_pixel):
    Image.new(mode, (6000, 6000)).save(tmp_path / "a.png", compress_level=1)
    script = """if True:
        import pathlib, re, sys, PIL.Image
        from gauge3d.formats.images import decode_image
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        decode_image(pathlib.Path(sys.argv[1]).read_bytes())
        print(1024 * (peak() - before))
    """
    taken = int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.png"]))
    assert taken < 6000**2 * bytes_per_pixel + (30 << 20)
