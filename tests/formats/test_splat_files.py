"""Gaussian splats in each format, whole and damaged."""

import gzip
import io
import json
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.special import expit

import gauge3d
import splat_writers as write
from gauge3d import InputError
from gauge3d.formats.bundle import bundle
from gauge3d.formats.loading import Input
from gauge3d.geometry.sample import sample_splats

SCENE = sample_splats(300)


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


# Each format's writer, and its step in position, log scale, quaternion, opacity, base colour and higher harmonics.
SPZ_STEPS = 2**-12, 1 / 16, 2**0.5 / 511, 1 / 255, 1 / 255 / 0.15, 1 / 128
FORMATS = {
    "a.ply": (write.ply, [1e-6] * 6),
    "a.compressed.ply": (write.compressed_ply, (3 / 1023, 6 / 1023, 2 * 2**0.5 / 1023, 1 / 255, 4 / 255, 1 / 32)),
    "v2.spz": (lambda scene: write.spz(scene, 2), (*SPZ_STEPS[:2], 0.1, *SPZ_STEPS[3:])),
    "v3.spz": (lambda scene: write.spz(scene, 3), SPZ_STEPS),
    "v4.spz": (lambda scene: write.spz(scene, 4), SPZ_STEPS),
    "axes3.spz": (lambda scene: write.spz(scene, 3, own_axes=True), SPZ_STEPS),
    "axes4.spz": (lambda scene: write.spz(scene, 4, own_axes=True), SPZ_STEPS),
    "a.sog": (lambda scene: zipped(write.sog(scene)), (1e-4, 6 / 255, 2 * 2**0.5 / 255, 1 / 255, 4 / 255, 1 / 255)),
    "a.splat": (write.dot_splat, (1e-6, 1e-6, 2 / 255, 1 / 255, 4 / 255, 0)),
}
WRITTEN = {name: writer(SCENE) for name, (writer, _) in FORMATS.items()}


def check_within(found, scene, steps, rows=slice(None)):
    turns = [own / np.linalg.norm(own, axis=1, keepdims=True) for own in (found.rotations, scene.rotations[rows])]
    terms = min(found.harmonics.shape[1], scene.harmonics.shape[1])
    errors = [
        found.points - scene.points[rows],
        found.scales - scene.scales[rows],
        turns[0] * np.sign((turns[0] * turns[1]).sum(axis=1, keepdims=True)) - turns[1],
        expit(found.opacities) - expit(scene.opacities[rows]),
        found.harmonics[:, 0] - scene.harmonics[rows, 0],
        found.harmonics[:, 1:terms] - scene.harmonics[rows, 1:terms],
    ]
    assert (np.array([np.abs(each).max(initial=0) for each in errors]) <= steps).all(), [abs(e).max() for e in errors]


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_splats_within_its_steps(load, name, degree):
    scene, (writer, steps) = sample_splats(300, degree=degree), FORMATS[name]
    found = load(name, writer(scene))
    assert (found.kind, found.degree, found.notes()) == ("splats", 0 if name == "a.splat" else degree, [])
    check_within(found, scene, steps)


@pytest.mark.parametrize("name", ["a.ply", "a.compressed.ply", "v4.spz", "a.sog", "a.splat"])
def test_blocks_are_joined_in_order(load, name, monkeypatch):
    whole = load(name, WRITTEN[name])
    monkeypatch.setattr("gauge3d.formats.splats._BLOCK", 70)
    assert all(map(np.array_equal, write.arrays_of(load(name, WRITTEN[name])), write.arrays_of(whole)))


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("playbot_sog", [1e-6] * 6),
        ("playbot.spz", (*SPZ_STEPS[:5], 1 / 8)),  # Its writer keeps four bits of the higher harmonics.
        ("playbot.compressed.ply", (2.1 / 1023, 16 / 1023, 2 * 2**0.5 / 1023, 1 / 255, 8 / 255, 1 / 32)),
    ],
)
def test_a_real_scene_is_the_same_in_each_format(data, name, steps):
    scene, found = gauge3d.read(data / "splats/playbot.ply"), gauge3d.read(data / "splats" / name)
    assert (len(found), found.degree) == (8406, 2)
    rows = slice(None)
    if name.endswith(".spz"):  # The format has no room for larger values.
        scene.scales, scene.harmonics[:, 0] = scene.scales.clip(-10), scene.harmonics[:, 0].clip(-1 / 0.3, 1 / 0.3)
        scene.harmonics[:, 1:] = scene.harmonics[:, 1:].clip(-1, 1)
    if "compressed" in name:  # Its writer sorts them.
        rows = KDTree(np.c_[scene.points, scene.scales / 30]).query(np.c_[found.points, found.scales / 30])[1]
    check_within(found, scene, steps, rows)


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian", "binary_little_endian"])
def test_a_ply_may_have_any_encoding_and_order(load, encoding):
    content = write.ply(SCENE, ["0 1 Name With Spaces.png"], np.random.default_rng(0).permutation(59), encoding)
    for found in (
        load("a.ply", content),
        load("a.ply.gz", gzip.compress(content)),
        load("a.zip", zipped({"a.ply": content})),
    ):
        assert all(map(np.array_equal, write.arrays_of(found), write.arrays_of(SCENE)))
        assert found.camera_lines == ("0 1 Name With Spaces.png",)


def test_a_sog_is_named_by_its_folder_or_its_meta_and_its_hash_covers_its_images(load, tmp_path):
    for name, content in write.sog(SCENE).items():
        (tmp_path / name).write_bytes(content)

    def sha256(path):
        source = Input(path, "file")
        assert np.array_equal(source.take().points, load("sent", bundle(path)).points)
        return source.describe()["sha256"]

    before = sha256(tmp_path)
    assert sha256(tmp_path / "meta.json") == before
    (tmp_path / "sh00.webp").write_bytes((tmp_path / "scales0.webp").read_bytes())
    assert sha256(tmp_path) != before
    (tmp_path / "sh00.webp").unlink()
    with pytest.raises(InputError, match=r"sh00\.webp") as caught:
        gauge3d.read(tmp_path)
    assert caught.value.code == "missing_side_file"


def sog_with(**changes):
    files = write.sog(SCENE)
    return zipped(files | {"meta.json": json.dumps(json.loads(files["meta.json"]) | changes)})


def spz_with(place, content):
    return WRITTEN["v4.spz"][:place] + content + WRITTEN["v4.spz"][place + len(content) :]


def npy(names):
    np.save(file := io.BytesIO(), np.ones(5, [(name, "f4") for name in names.split()]))
    return file.getvalue()


BAD = [
    ("a.ply", write.ply(SCENE, order=slice(-1)), "malformed_file", "not their rot_3"),
    ("a.ply", write.ply(SCENE, order=np.r_[:50, 51:59]), "malformed_file", "44 higher harmonics"),
    ("a.ply", WRITTEN["a.ply"].replace(b"float opacity", b"int opacity"), "malformed_file", "still quantised"),
    ("a.ply", WRITTEN["a.ply"].replace(b"vertex 300", b"vertex 40000000") + bytes(1 << 20), "too_large", "splats"),
    ("a.ply", WRITTEN["a.compressed.ply"].replace(b"min_y", b"min_w"), "malformed_file", "not their min_y"),
    ("a.spz", spz_with(4, b"\5"), "unsupported_format", "version 5"),
    ("a.spz", spz_with(8, struct.pack("<I", 2**31)), "too_large", "splats"),
    ("a.spz", spz_with(8, bytes(4)), "no_points", "no splats"),
    ("a.spz", spz_with(8, b"\1"), "malformed_file", "other sizes"),
    ("a.spz", spz_with(128, b"junk"), "malformed_file", "damaged"),
    ("a.spz", gzip.compress(gzip.decompress(WRITTEN["v3.spz"])[:-1]), "truncated_file", "300 splats"),
    ("a.spz", WRITTEN["axes4.spz"].replace(b"\3\0\xbe\xad", b"\1\0\x34\x12"), "unsupported_format", "0x12340001"),
    ("a.spz", b"\1\2\3\4" * 9, "unsupported_format", "not a SPZ file"),
    ("a.sog", sog_with(version=1), "unsupported_format", "version 1"),
    ("a.sog", sog_with(count=10**9), "too_large", "splats"),
    ("a.sog", sog_with(count=900), "truncated_file", "900 splats"),
    ("a.sog", sog_with(quats={}), "malformed_file", "no 'files'"),
    ("a.sog", zipped(write.sog(SCENE) | {"quats0.webp": b"RIFF"}), "malformed_file", "quats0.webp"),
    ("a.splat", b"<html>Not found</html>".ljust(32), "unsupported_format", "HTML"),
    ("a.splat", np.random.default_rng(0).bytes(3200), "malformed_file", "negative size"),
    ("a.npy", npy("x y z opacity scale_0 rot_0"), "unsupported_format", "Gaussian splats"),
]


@pytest.mark.parametrize(("name", "content", "code", "message"), BAD, ids=[f"{bad[0]} {bad[3]}" for bad in BAD])
def test_a_bad_file_is_refused_with_its_cause(load, name, content, code, message):
    with pytest.raises(InputError, match=message) as caught:
        load(name, content)
    assert caught.value.code == code


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_is_cut_short_is_refused(load, name):
    for size in 9, 35, len(WRITTEN[name]) // 2 + 1, len(WRITTEN[name]) - 23:
        with pytest.raises(InputError) as caught:
            load(name, WRITTEN[name][:size])
        assert caught.value.code == "truncated_file"


@pytest.mark.parametrize("name", ["a.compressed.ply", "axes4.spz", "a.splat"])
@given(place=st.integers(0, 2000) | st.integers(0, 140), byte=st.binary(min_size=1, max_size=1))
def test_a_changed_byte_gives_splats_or_a_refusal(load, name, place, byte):
    try:
        found = load(name, WRITTEN[name][:place] + byte + WRITTEN[name][place + 1 :])
    except InputError:
        return
    assert len(found) + found.dropped == len(SCENE)
