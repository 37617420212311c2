"""One cloud, in the many forms that it is saved in, reads back the same."""

import gzip
import re
import subprocess
import sys

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import gauge3d
from formats import writers
from formats.writers import named, rows, saved
from gauge3d.formats.limits import MAX_PREAMBLE
from gauge3d.formats.loading import Input
from gauge3d.formats.ply import write_ply
from gauge3d.formats.source import NamedFile
from gauge3d.formats.text import split_lines

POINTS, COLORS = writers.random_cloud(0)
FILES = writers.cloud_files(POINTS, COLORS)
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
COLOR_FORMS = [("u1", 1), ("u2", 1), ("u2", 257), ("u2", 256), ("i4", 1), ("f4", 1), ("f4", 1 / 255), ("f8", 1 / 255)]
WRAPPERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".ZST": lambda data: b"".join(map(zstandard.compress, (data[:9], data[9:]))),
}
seeds, ends, wrappers = st.integers(0, 999), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(list(WRAPPERS))


def assert_same(cloud, points=POINTS, colors=COLORS):
    np.testing.assert_array_equal(cloud.points, points)
    np.testing.assert_array_equal(cloud.colors, colors)


@st.composite
def shuffled_columns(draw):
    points, colors = writers.random_cloud(draw(seeds))
    kind, (color_kind, factor) = draw(st.sampled_from(["f4", "f8", "i2", "i4"])), draw(st.sampled_from(COLOR_FORMS))
    names = draw(
        st.sampled_from(["red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue", "Red Green Blue"])
    )
    columns = named("x y z", points, kind) | named(names, colors.astype(float) * factor, color_kind)
    columns |= named("alpha quality", colors[:, :2], "u1") if draw(st.booleans()) else {}
    return dict(draw(st.permutations(list(columns.items())))), points.astype(kind), colors


@settings(max_examples=150)
@given(shuffled_columns(), st.sampled_from(["ascii", *writers.PLY_ORDERS]), ends, wrappers, st.data())
def test_ply(load, cloud, encoding, end, wrapper, choices):
    blank, camera = choices.draw(st.sampled_from([" ", "\t", "  \t"])), choices.draw(st.booleans())
    content = writers.ply(cloud[0], encoding, (), end, blank, ["点群 déjà vu, before end_header"], camera)
    assert_same(load("CLOUD.PLY" + wrapper, WRAPPERS[wrapper](content)), *cloud[1:])


@settings(max_examples=60)
@given(shuffled_columns(), st.sampled_from(["ascii", "binary", "binary_compressed"]), ends)
def test_pcd(load, cloud, encoding, end):
    assert_same(load("cloud.pcd", writers.pcd(cloud[0], encoding, end)), *cloud[1:])


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize("dtype", ["f4", "u4"])
def test_packed_colours(load, encoding, dtype):
    columns = named("x y z", POINTS, "f4") | {"rgb": writers.packed_rgb(COLORS, dtype)}
    assert_same(load("cloud.pcd", writers.pcd(columns, encoding)))


@settings(max_examples=150)
@given(shuffled_columns(), st.sampled_from([" ", "\t", ",", ", ", ";", "   "]), ends, st.data())
def test_tables(load, cloud, blank, end, choices):
    columns, points, colors = cloud
    top = choices.draw(st.sampled_from(["", "\ufeff", f"Scan of the east wall{end}{end}", f"# 1 2 3{end}"]))
    if choices.draw(st.booleans()):
        top += choices.draw(st.sampled_from(["", "//", "# "])) + blank.join(columns).upper() + end
    else:
        columns = named("x y z", points, points.dtype) | named("r g b", colors, "u1")
    top += f"{len(points)}{end}" * choices.draw(st.booleans())
    body = rows(columns.values(), blank, choices.draw(st.sampled_from(["", blank])) + end)
    if "," not in blank and choices.draw(st.booleans()):
        body = body.replace(b".", b",")
    assert_same(load("cloud.txt", top.encode() + body), points, colors)


def test_a_spreadsheet_with_labels_quotes_and_empty_rows(load):
    text = 'label,"X (m)","Y (m)","Z (m)",note\nold oak,"1.5",2,3,\n,,,,\nno. #2,4,5,6,fine\nlost,,,,\n'
    cloud = load("trees.csv", text.encode())
    assert (cloud.points.tolist(), cloud.dropped) == ([[1.5, 2, 3], [4, 5, 6]], 1)


TWO_POINTS = {
    "a delimiter in quotes": 'label,x,y,z,note\n"oak, old",1.5,2,3,a\n"b,7",4,5,6,\n',
    "quotes in quotes": 'label; x; y; z\n"the ""a;1"" pole"; 1,5; 2; 3\n"b"; 4; 5; 6\n',
    "a line end in quotes": 'x,y,z,note\r\n1.5,2,3,"1,2,3\n7,8,9"\r\n4,5,6, "a,\nb"\r\n',
    "inch marks": 'x,y,z,note\n1.5,2,3,pipe 12 "\n4,5,6,pipe 8"\n',
    "everything quoted": '"","x","y","z"\n"0","1.5","2","3"\n"1","4","5","6"\n',
    "an empty cell between tabs": "name\tq\tx\ty\tz\tw\na\t0\t1.5\t2\t3\t9\nb\t\t4\t5\t6\t9\n",
    "runs of tabs": "x\ty\tz\n1.5\t2\t3\n4\t\t5\t\t6\n",
    "a comma in a note": "x;y;z;note\n1.5;2;3;rows 1,2\n4;5;6;b\n",
    "a row of units": "x,y,z\nm,m,m\n1.5,2,3\n4,5,6\n",
    "a note on some rows": "x y z note\n1.5 2 3 oak\n4 5 6\n",
    "a title in a spreadsheet": "East wall,,\n,,\n1.5,2,3\n4,5,6\n",
    "a title in a comment": "// east wall scan\n1.5 2 3\n4 5 6\n",
    "empty columns on the right": "1.5,2,3,,\n4,5,6,,\n",
    "axes by longer names": "# id pos_x pos_y pos_z\n9 1.5 2 3\n7 4 5 6\n",
    "pandas' column numbers": "0,1,2\n1.5,2.0,3.0\n4.0,5.0,6.0\n",
    "pandas' with decimal commas": "0;1;2\n1,5;2,0;3,0\n4,0;5,0;6,0\n",
    "pandas' with an index": ",0,1,2\n7,1.5,2.0,3.0\n2,4.0,5.0,6.0\n",
    "pandas' with an index and tabs": "\t0\t1\t2\n0\t1.5\t2.0\t3.0\n1\t4.0\t5.0\t6.0\n",
    "comments up to the limit": "# c\n" * (MAX_PREAMBLE // 4 - 1) + "1.5 2 3\n4 5 6\n",
}


@pytest.mark.parametrize("form", TWO_POINTS)
def test_untidy_tables(load, form):
    cloud = load("cloud.csv", TWO_POINTS[form].encode())
    assert (cloud.points.tolist(), cloud.reflectance, cloud.dropped) == ([[1.5, 2, 3], [4, 5, 6]], None, 0)


def test_column_numbers_above_whole_numbers(load):
    with pytest.raises(gauge3d.InputError, match="could be a point, or the numbers that pandas writes"):
        load("voxels.csv", b"0,1,2\n1,2,3\n")
    assert load("voxels.xyz", b"0 1 2\n1 2 3\n").points.tolist() == [[0, 1, 2], [1, 2, 3]]
    assert load("voxels.csv", b",0,1,2\n0,1,2,3\n").points.tolist() == [[1, 2, 3]]
    assert_same(load("voxels.csv", b"0,1,2,3,4,5\n1,2,3,9,8,7\n"), [[1, 2, 3]], [[9, 8, 7]])


def test_colours_are_found_by_name_beside_longer_names_of_axes(load):
    assert_same(load("cloud.csv", b"pos_x,pos_y,pos_z,blue,green,red\n1,2,3,7,8,9\n"), [[1, 2, 3]], [[9, 8, 7]])


def test_voxels_in_order_are_not_taken_for_numbered_rows(load):
    table = np.column_stack([np.arange(40) * 3, COLORS])
    np.testing.assert_array_equal(load("cloud.xyz", rows(table.T)).points, table[:, :3])


@pytest.mark.parametrize("name", ["scalar_Intensity", "scalar_reflectance", "scalar_refc"])
def test_reflectance_as_cloudcompare_saves_it(load, name):
    cloud = load("cloud.ply", writers.ply(named("x y z", POINTS, "f4") | named(name, COLORS[:, :1], "f4")))
    np.testing.assert_array_equal(cloud.reflectance, COLORS[:, 0])


def test_the_padding_of_pcl(load):
    padding = named("pad1", np.zeros((40, 1)), "u4"), named("pad2", np.zeros((40, 1)), "u4")
    columns = named("x y z", POINTS, "f4") | padding[0] | named("red green blue", COLORS, "u1") | padding[1]
    assert_same(load("cloud.ply", re.sub(rb"uint32 pad\d", b"list uint uchar _", writers.ply(columns))))
    assert_same(load("cloud.pcd", re.sub(rb"pad\d", b"_", writers.pcd(columns, "binary")) + bytes(3000)))


@pytest.mark.parametrize("name", ["scan.bin", "scan.pcd.bin"])
@pytest.mark.parametrize("second_returns", [0, 1])
def test_a_scan_in_the_order_of_its_lasers(load, name, second_returns):
    turn, ring = (each.ravel() for each in np.mgrid[0:6:0.05, 0:32])
    table = np.column_stack([ring * np.cos(turn), ring * np.sin(turn), ring / 8, turn / 6, ring]).astype("<f4")
    table[:, :3] += 500
    table[1::2] *= second_returns
    np.testing.assert_array_equal(load(name, table[:, : 4 + ("pcd" in name)].tobytes()).points, table[:, :3])


@pytest.mark.parametrize("layout", ["c", "n", "i", "cn", "nc", "ic", "ca", "icn", "in"])
def test_unnamed_columns(load, layout):
    blocks = {"c": COLORS, "n": NORMALS, "i": np.arange(40) * 90 - 2000, "a": np.full(40, 255)}
    table = np.column_stack([POINTS, *(blocks[letter] for letter in layout)])
    for cloud in load("cloud.xyz", saved(np.savetxt, table)), load("cloud.npy", saved(np.save, table.T)):
        for letter, values in zip("cni", (cloud.colors, cloud.normals, cloud.reflectance), strict=True):
            np.testing.assert_array_equal(values, blocks[letter] if letter in layout else None)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_is_told_without_its_path(tmp_path, name, wrapper):
    (tmp_path / "stored.obj").write_bytes(WRAPPERS[wrapper](FILES[name]()))
    for known_as in [name + wrapper] if name == "scan.bin" else [name + wrapper, "upload"]:
        cloud = Input(NamedFile(tmp_path / "stored.obj", known_as), "reference").take()
        assert_same(cloud, POINTS, None if name == "scan.bin" else COLORS)


def test_utm_coordinates_keep_their_precision(load):
    points = POINTS.astype(float) / 8 + (665187, 5648349, 240)
    columns = named("x y z", points, "f8")
    for name, content in {
        "utm.xyz": rows(points.T),
        "utm.pcd": writers.pcd(columns, "ascii"),
        "utm.laz": writers.las(points, COLORS, True, point_format=7),
        "utm.ply": writers.ply(columns, "ascii").replace(b"float64", b"float"),
    }.items():
        np.testing.assert_array_equal(load(name, content).points, points)
    narrow = load("narrow.ply", writers.ply(named("x y z", points, "f4"), "ascii"))
    np.testing.assert_array_equal(narrow.points, points.astype(np.float32))


def test_points_that_are_not_finite_are_dropped_and_counted(load):
    cloud = load("scan.xyz", b"nan nan nan nan nan nan\n1 2 3 9 8 7\n-Inf 0 0 1 1 1\n0 -nan(ind) 0 1 1 1\n")
    assert_same(cloud, [[1, 2, 3]], [[9, 8, 7]])
    assert cloud.dropped == 3


def test_numbers_are_correctly_rounded():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.integers(0, 0x7FF0 << 48, 20_000).view(float), rng.normal(0, 1e3, 20_000)]).tolist()
    words = [format(value, form) for value in values for form in ("", ".18e", ".6f", ".15g", "+.30E")]
    words += [str(2**53 + i) for i in range(50)] + [
        "5e-324",
        "1e400",
        "-0",
        ".5",
        "5.",
        "0e999",
        "1e23",
        "0" * 40 + "1",
    ]
    words += ["1.00000000000000011102230246251565404236316680908203125" + tail for tail in ("", "1")]
    lines = split_lines(np.frombuffer("\n".join(words).encode(), np.uint8))
    assert lines.table(1).tobytes() == np.array([float(word) for word in words]).tobytes()


@given(seeds, ends)
def test_lines_across_blocks(seed, end):
    widths = np.random.default_rng(seed).permutation([*range(300), 40_000])
    text = "".join(" ".join([str(width)] * width) + " # 1 2" + end for width in widths.tolist())
    lines = split_lines(np.frombuffer(text.encode(), np.uint8))
    np.testing.assert_array_equal(lines.widths, widths[widths > 0])
    np.testing.assert_array_equal(lines.values, np.repeat(widths, widths))


def test_what_is_written_reads_back_without_other_formats_libraries(tmp_path):
    write_ply(tmp_path / "cloud.ply", gauge3d.PointCloud(POINTS, COLORS, NORMALS, COLORS[:, 0]))
    cloud = gauge3d.read(tmp_path / "cloud.ply")
    assert_same(cloud)
    np.testing.assert_array_equal(cloud.normals, NORMALS)
    np.testing.assert_array_equal(cloud.reflectance, COLORS[:, 0])
    script = "import sys, gauge3d.formats.bundle; assert 'numpy' not in sys.modules\n"
    script += "gauge3d.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "cloud.ply"], text=True).split()
    assert not {"torch", "numba", "laspy", "DracoPy", "PIL", "zstandard"} & set(modules)


def test_a_laz_of_several_chunks(load):
    points, colors = writers.random_cloud(0, 120_000)
    assert_same(load("cloud.laz", writers.las(points, colors, compress=True)), points, colors)


@pytest.mark.parametrize("rarity", [3, 300, 30_000])
def test_plain_lines_and_untidy_ones_are_counted_alike(rarity):
    rng = np.random.default_rng(rarity)
    gaps = rng.choice([" ", " ", "\n"], 90_000).astype(object)
    untidy = rng.integers(0, rarity, len(gaps)) == 0
    gaps[untidy] = rng.choice(["  ", " \n", "\n ", "\r\n", "\n\n", "\t", "e1 "], untidy.sum())
    text = "".join(f"{number / 8}{gap}" for number, gap in zip(rng.integers(-9999, 9999, len(gaps)), gaps, strict=True))
    lines, rows = (
        split_lines(np.frombuffer(text.encode(), np.uint8)),
        list(filter(None, map(str.split, text.splitlines()))),
    )
    assert (lines.end - lines.first).tolist() == list(map(len, rows))
    assert lines.values.tolist() == [float(word) for row in rows for word in row]


@pytest.mark.parametrize("title", [b"Off site scan", b"Solid wall", b"g north face"])
def test_a_title_may_begin_like_another_format(load, title):
    assert load("a.csv", title + b"\nx,y,z\n1,2,3\n").points.tolist() == [[1, 2, 3]]


def test_an_obj_comment_ends_with_its_line_and_other_lines_continue(load):
    assert load("a.obj", b"# from C: \\\nv 1 2 3\nv 4 5 \\\r\n6\n").points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_packed_colour_printed_as_nan_costs_the_colours_but_not_the_points(load):
    cloud = load("a.pcd", writers.pcd(named("x y z rgb", [[1, 2, 3, np.nan], [4, 5, 6, 0]], "f4"), "ascii"))
    result = gauge3d.score(cloud, cloud)
    assert result.scores["d1_mse"] == 0
    assert "written as nan" in result.skipped["color"]
