"""Bad files are refused with their name and the cause."""

import gzip
import random
import re
import struct

import numpy as np
import pytest
import zstandard

import gauge3d
from formats import writers
from formats.writers import rows, saved
from gauge3d import InputError
from gauge3d.formats import compression, limits, tokeniser

POINTS, COLORS = writers.random_cloud(0, 36)
FILES = writers.cloud_files(POINTS, COLORS) | writers.mesh_files(POINTS, writers.grid_faces(6))
FILES = {name: write() for name, write in FILES.items()}
FILES |= {
    "cloud.ply.gz": gzip.compress(FILES["ascii.ply"], mtime=0),
    "cloud.zst": zstandard.compress(FILES["ascii.ply"]),
}
FILES["polygons.ply"] = writers.ply(writers.named("x y z", POINTS, "f4"), faces=[range(n) for n in range(3, 30)])
FILES["textured.glb"] = writers.glb(POINTS, writers.grid_faces(6), POINTS[:, :2], writers.png(COLORS[None]))
MAPPED = b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 1\nvn 0 0 1\nusemtl a\nf 1/1/1 2/2/1 -1/-1/-1\n"
FILES["mesh.zip"] = writers.zipped({"a.obj": MAPPED, "a.mtl": "newmtl a\nmap_Kd a.png", "a.png": writers.png([[9]])})
FILES["mapped.obj"] = MAPPED
TEXT, XYZ = FILES["ascii.ply"], list(POINTS.T)
# Without a count, a cut between two lines or numbers cannot be seen.
UNCOUNTED = {"cloud.xyz", "cloud.csv", "mesh.obj", "mapped.obj"}
# A library's native code decodes these.
NATIVE = {"cloud.laz", "cloud.drc", "mesh.drc"}


@pytest.mark.parametrize("name", sorted(FILES.keys() - UNCOUNTED))
def test_truncated(load, name):
    code = "malformed_file" if name.endswith(".drc") else "truncated_file"
    for share in (0.6, 0.8, 0.9):
        with pytest.raises(InputError, match=f"^{name}: {code[:9]}") as caught:
            load(name, FILES[name][: int(share * len(FILES[name])) | 1])
        assert caught.value.code == code


CASES = [
    ("a.ply", b"", "empty_file", "empty"),
    ("a.xyz", b" \r\n", "empty_file", "empty"),
    ("a.ply", b"\n<!DOCTYPE html><title>404</title>", "unsupported_format", "HTML"),
    ("a.obj", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "unsupported_format", "Git LFS"),
    ("a.ply", b"some notes", "unsupported_format", "not a PLY file"),
    ("a.csv", "x,y,z\n1,2,3".encode("utf-16"), "unsupported_format", "UTF-16"),
    ("a.bin", random.Random(0).randbytes(1600), "unsupported_format", "bitstream"),
    ("a.npy", saved(np.save, np.array([{}], object)), "unsupported_format", "not of numbers"),
    ("a.zip", writers.zipped({"a.obj": MAPPED, "b.obj": MAPPED}), "unsupported_format", "a.obj, b.obj"),
    ("a.glb", writers.glb(POINTS, [0, 1, 2], buffers=[{"uri": "a.bin"}]), "unsupported_format", "outside the GLB"),
    ("a.ply", TEXT.replace(b"vertex 36", b"vertex 99999999999"), "truncated_file", "99,999,999,999 points"),
    ("a.ply", FILES["binary.ply"].replace(b"vertex 36", b"vertex 99999999999"), "truncated_file", "holds 36"),
    ("a.xyz", b"1 2 3\n4 5 6\n7 8", "truncated_file", "line 3"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "truncated_file", "line 5"),
    ("a.ply", TEXT.replace(b"vertex 36", b"vertex 35"), "malformed_file", "beyond what the header declares"),
    ("a.ply", FILES["binary.ply"].replace(b"float z", b"short z"), "malformed_file", "72 bytes beyond"),
    (
        "a.ply",
        TEXT[: TEXT.rindex(b" ", 0, -2)] + b" 300\n",
        "malformed_file",
        "'blue' is declared as uint8 but holds 300",
    ),
    ("a.xyz", b"1 2 3\n4 five 6\n7 8 9\n", "malformed_file", "line 2, '4 five 6'"),
    ("a.xyz", b"1 2 3\n4 5 1.#INF\n", "malformed_file", "line 2"),
    ("a.xyz", b"1 2 x\n4 5 6\n7 8 9\n", "malformed_file", "'1 2 x'"),
    ("a.csv", b"x,y,z\n,2,3\n4,5,6\n", "malformed_file", "',2,3'"),
    ("a.csv", b"x,y,z\n1,2,3\n#N/A,5,6\n", "malformed_file", "#N/A"),
    ("a.csv", b'"1,5","2,5","3,5"\n', "malformed_file", "within quotes"),
    ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "malformed_file", "line 4"),
    ("a.off", b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 3\n", "malformed_file", "not among the file's 3"),
    ("a.csv", b"x,y,z,q\n1,,3,\n4,5,6,7\n", "malformed_file", "'1,,3,'"),
    ("a.csv", "x,y,z\n\u22121,\u22122,3\n4,5,6\n".encode(), "malformed_file", "\u22122,3'"),
    ("a.csv", b"x;y;z\n1.234,5;2.345,5;3\n4;5;6\n", "malformed_file", "'1.234,5;2.345,5;3'"),
    ("a.csv", b"x;y;z\n1.234,5;2.345,5;6\n", "malformed_file", "three plain numbers"),
    ("a.csv", b'x,y,z\n1,2,3\n"1,234.5",5,6\n', "malformed_file", "line 3, '\"1,234.5\",5,6'"),
    ("a.csv", b"1,2,3,,\n4,5,6,,7\n", "malformed_file", "more than the first row's 3"),
    ("a.tsv", b"id\tx\ty\tz\n0\t#DIV/0!\t2\t3\n1\t4\t5\t6\n", "malformed_file", "#DIV/0!"),
    ("a.tsv", b"1\t#N/A\t3\n4\t5\t6\n", "malformed_file", "#N/A"),
    ("a.txt", b"name q x y z w\na 0 1 2 3 9\nb 4 5 6 9\nc 0 7 8 9 9\n", "malformed_file", "5 values where 6"),
    ("a.pcd", FILES["binary.pcd"].replace(b" 36\n", b" 35\n"), "malformed_file", "16 bytes beyond"),
    ("a.off", b"OFF\n3 1 3\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n3 0 2 1\n", "malformed_file", "line 7"),
    ("a.bin", np.mgrid[:8, 90:98, 200:208].T.astype("<f4").tobytes(), "unsupported_format", "not rows of 4"),
    ("a.xyz", b"# c\n" * 20_000 + b"1 2 3\n", "too_large", "above the first row"),
    ("a.xyz", b"# c\n" * 90_000 + b"1 2 3\n", "too_large", "above the first row"),
    ("a.pcd", b"VERSION .7\nFIELDS x y z\n" + b"# c\n" * 300_000, "too_large", "without the PCD header's DATA"),
    ("a.xyz", rows([1000 + np.arange(36) * 2, *XYZ]), "ambiguous_columns", "could be a row number"),
    ("a.csv", b"x,y,z\n", "no_points", "no points"),
    ("a.xyz", b"nan 0 0\n", "no_points", "finite"),
    ("a.xyz", rows([*XYZ, *COLORS.T, COLORS[:, 0]]), "ambiguous_columns", "intensity and RGB, or"),
    ("a.xyz", rows([*XYZ, *XYZ[:2]]), "ambiguous_columns", "5 columns"),
    ("a.xyz", rows([np.arange(36), *XYZ]), "ambiguous_columns", "row number"),
    ("a.xyz", b"1 2 3 0 0 1\n4 5 6 1 0 0\n", "ambiguous_columns", "colours or normals"),
    ("a.csv", b"lat,lon,alt\n1,2,3\n", "ambiguous_columns", "which columns are x, y and z"),
    ("a.npz", saved(np.savez, a=POINTS, b=POINTS), "ambiguous_columns", "a, b"),
]


@pytest.mark.parametrize(("name", "content", "code", "cause"), CASES, ids=[case[3] for case in CASES])
def test_refused(load, name, content, code, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{re.escape(cause)}") as caught:
        load(name, content)
    assert caught.value.code == code


def test_limits(load, tmp_path, monkeypatch):
    assert limits.MAX_POINTS >= 50_000_000
    with (tmp_path / "huge.ply").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"huge\.ply: too large"):
        gauge3d.read(tmp_path / "huge.ply")
    monkeypatch.setattr(compression, "MAX_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_POINTS", 35)
    for name, content in FILES.items():
        if name not in ("mesh.zip", "mapped.obj"):
            with pytest.raises(
                InputError, match="decompressed" if name.endswith(("gz", "zst")) else "points"
            ) as caught:
                load(name, content)
            assert caught.value.code == "too_large"


@pytest.mark.parametrize("name", ["ascii.ply", "ascii.pcd", "cloud.xyz"])
def test_too_many_rows_are_refused_before_their_numbers_are_read(load, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_POINTS", 35)
    monkeypatch.delattr(tokeniser, "write_tokens")
    with pytest.raises(InputError, match="too large: 36 points"):
        load(name, FILES[name])


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(content), rng.choice([300, len(content)])) + 1)
        words = [b"", b"0", b"-1", b"\n", b" ", b",", b"/", b'"', b"nan", b"1e999", b"9" * 12, b"list", b"\xff" * 4]
        patch = rng.choice([*words, rng.randbytes(1), rng.randbytes(4), content[at // 2 : at // 2 + 20]])
        content[at : at + rng.choice([0, 1, len(patch), len(patch), 9])] = patch
    return bytes(content)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*created on Python 2")
@pytest.mark.parametrize("name", sorted(FILES.keys() - NATIVE))
def test_mutated_files_are_read_or_cleanly_refused(load, name):
    rng, refusals = random.Random(name), []
    for _ in range(300):
        try:
            assert np.isfinite(load(name, mutate(FILES[name], rng)).points).all()
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith(f"{name}: ") and len(message) < 1000 for message in refusals)


def test_a_false_number_of_laz_chunks_is_refused(load):
    content = bytearray(FILES["cloud.laz"])
    table = struct.unpack_from("<q", content, struct.unpack_from("<I", content, 96)[0])[0]
    struct.pack_into("<I", content, table + 4, 2**32 - 1)
    with pytest.raises(InputError, match="table of chunks is damaged"):
        load("cloud.laz", content)
