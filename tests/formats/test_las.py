"""LAS and LAZ: flags, counts, old and damaged files, and forks."""

import struct
import subprocess
import sys

import laspy
import numpy as np
import pytest

from formats import writers
from gauge3d import InputError

POINTS, COLORS = writers.random_cloud(4, 300)
KINDS = [(False, 2), (True, 2), (False, 7), (True, 7)]


def with_count(content, count):
    content = bytearray(content)
    struct.pack_into(*(("<Q", content, 247) if content[25] >= 4 else ("<I", content, 107)), count)
    return content


def points_start(content):
    return struct.unpack_from("<I", content, 96)[0]


@pytest.mark.parametrize(("compress", "point_format"), KINDS)
def test_withheld_points_are_left_out_with_a_note(load, compress, point_format):
    data = laspy.read(writers.las(POINTS, COLORS, point_format=point_format))
    data.withheld, data.synthetic, data.key_point = (np.arange(300) % step == 7 for step in (20, 9, 11))
    cloud, kept = load("a.las", writers.saved(data.write, do_compress=compress)), np.arange(300) % 20 != 7
    np.testing.assert_array_equal(cloud.points, POINTS[kept])
    np.testing.assert_array_equal(cloud.colors, COLORS[kept])
    detail = "left out 15 of 300 points, which are flagged as withheld"
    assert cloud.notes() == [{"code": "withheld_points", "detail": detail}]


@pytest.mark.parametrize(("compress", "point_format"), KINDS)
@pytest.mark.parametrize("count", [1, 150, 299])
def test_too_low_a_count_is_refused(load, compress, point_format, count):
    with pytest.raises(InputError, match=f"header says {count} points but the file holds (300|more)"):
        load("a.las", with_count(writers.las(POINTS, COLORS, compress, point_format), count))


@pytest.mark.parametrize("point_format", [2, 7])
@pytest.mark.parametrize("count", [1, 2, 3, 17, 50_000, 50_001])
def test_a_true_count_is_accepted_however_full_the_last_chunk_is(load, point_format, count):
    points, colors = writers.random_cloud(count, count)
    for each in points, 0 * points:
        np.testing.assert_array_equal(load("a.laz", writers.las(each, colors, True, point_format)).points, each)


def test_a_count_that_leaves_out_whole_chunks_is_refused(load):
    with pytest.raises(InputError, match="holds more"):
        load("a.laz", with_count(writers.las(*writers.random_cloud(0, 60_000), True), 50_000))


def test_records_and_padding_after_the_points_are_not_points(load):
    data = laspy.read(writers.las(POINTS, COLORS, point_format=7))
    data.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("test", 1, record_data=b"text" * 99)])
    for content in writers.saved(data.write), writers.las(POINTS, COLORS) + bytes(500):
        np.testing.assert_array_equal(load("a.las", content).points, POINTS)


def test_the_first_laszip_had_no_chunks(load):
    content = bytearray(writers.las(POINTS, COLORS, True))
    start, layout = points_start(content), content.index(b"laszip encoded") + 52
    (table,) = struct.unpack_from("<q", content, start)
    content[layout], content[layout + 12 : layout + 16] = 1, bytes(4)
    np.testing.assert_array_equal(load("old.laz", content[:start] + content[start + 8 : table]).points, POINTS)


@pytest.mark.parametrize("layer", range(10))
def test_a_damaged_size_of_a_layer_is_refused(load, layer):
    content = bytearray(writers.las(POINTS, COLORS, True, 7))
    struct.pack_into("<I", content, points_start(content) + 8 + 36 + 4 + 4 * layer, 2**32 - 1)
    with pytest.raises(InputError, match="sizes in a LAZ chunk are damaged"):
        load("a.laz", content)


def test_a_fork_reads_laz_after_its_parent_has(tmp_path):
    (tmp_path / "a.laz").write_bytes(writers.las(*writers.random_cloud(0, 110_000), True))
    script = """if True:
        import os, signal, sys, gauge3d
        gauge3d.read(sys.argv[1])
        if os.fork() == 0:
            signal.alarm(30)
            print(len(gauge3d.read(sys.argv[1])))
        else:
            os.wait()
    """
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.laz"], text=True) == "110000\n"
