"""IBSM and V-DMC's test conditions through `score`."""

from dataclasses import replace

import numpy as np
import pytest

import gauge3d
from distortions import noisy, renumbered
from gauge3d import InputError, Mesh, PointCloud, Textured
from gauge3d.geometry.sample import sample_mesh
from gauge3d.sweep.conditions import conditions_of, difference
from textured_meshes import BOX, real_pair, ring, write_obj, write_sequence

RING = sample_mesh(2000)
SMALL = {"ibsm_size": 256, "grid_size": 128}
QUANTISED = {"box": BOX, "position_bits": 10, "uv_bits": 10, **SMALL}


def ibsm(distorted, reference=RING):
    return gauge3d.score(reference, distorted, ["ibsm"], any_frame=True, **SMALL)


def codes(result):
    return [note["code"] for note in result.notes]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_sequence(folder := tmp_path_factory.mktemp("sequence"))
    return folder


def pair(folder, decode="b_03.obj"):
    return Textured(folder / "a_03.obj", folder / "a_03.png"), Textured(folder / decode, folder / "b_03.png")


@pytest.mark.parametrize("name", ["basket_q9", "basket_simplified", "levi_simplified", "colours_q8"])
def test_real_pairs_give_mmetrics_numbers(data, name):
    files, options, expected = real_pair(data, name)
    result = gauge3d.score(*files, **options)
    assert {key: result.scores[key] for key in expected} == expected
    assert result.notes == []


def test_a_small_model_loses_no_faces(data):
    files, options, expected = real_pair(data, "baseball_draco")
    scores = gauge3d.score(*files, **options).scores
    assert scores["d1_psnr"] == pytest.approx(65.78, abs=0.005)  # mmetric without its absolute limit
    assert [scores[key] for key in ("ibsm_geo_psnr", "ibsm_y_psnr")] == [
        expected["ibsm_geo_psnr"],
        expected["ibsm_y_psnr"],
    ]


def test_pcqm_follows_mmetric_under_the_preset(data):
    files, options, _ = real_pair(data, "colours_q8")
    assert gauge3d.score(*files, ["pcqm"], **options).scores["pcqm"] == pytest.approx(0.00440385286, rel=1e-3)


def test_it_is_a_default_for_meshes_with_colour_and_scores_depth_alone_without():
    plain = Mesh(RING.points, RING.faces)
    assert "ibsm" in gauge3d.score(RING, RING, **SMALL).details
    assert "ibsm" not in gauge3d.score(plain, plain, **SMALL).details
    assert list(ibsm(plain, plain).scores) == ["ibsm_geo_psnr"]
    assert list(gauge3d.score(plain, plain, preset="vdmc", **SMALL).details) == ["d1", "d2", "ibsm"]


def test_a_decode_that_lost_its_colours_gets_no_score(folder, tmp_path):
    with pytest.raises(InputError, match="distorted has no colors"):
        ibsm(Mesh(RING.points, RING.faces))
    write_obj(lost := tmp_path / "lost.obj", *ring(5), "mtllib gone.mtl", ["skin"])
    for options in {"metrics": ["ibsm"]}, {"preset": "vdmc", **QUANTISED}:
        with pytest.raises(InputError, match=r"lost\.obj has no colors .*gone\.mtl"):
            gauge3d.score(lost, lost, **options)


def test_numbering_units_and_place_change_nothing():
    assert set(ibsm(renumbered(RING)).scores.values()) == {99.99}
    decode = noisy(RING, 2e-3)
    decode, metrics = Mesh(decode.points, decode.faces, RING.colors & 0xF0), ["d1", "d2", "color", "ibsm"]
    found = []
    for scale, shift in (1, 0), (1e-9, 0), (1e12, 0), (3, 4e6):
        moved = (Mesh(mesh.points * scale + shift, mesh.faces, mesh.colors) for mesh in (RING, decode))
        found.append(
            {key: value for key, value in gauge3d.score(*moved, metrics, **SMALL).scores.items() if "mse" not in key}
        )
    assert found[1:] == [pytest.approx(found[0], abs=0.005)] * 3


def test_holes_get_a_note():
    result = ibsm(Mesh(RING.points, RING.faces[: len(RING.faces) // 2], RING.colors))
    assert result.details["ibsm"]["unmatched_percent"] > 50
    assert codes(result) == ["unmatched_pixels"]


@pytest.mark.parametrize("length", [1, 1e4, 1e200])
def test_a_spike_does_not_hide_the_other_errors(length):
    decode = noisy(RING, 5e-3)
    spiked = decode.points.copy()
    spiked[7] = np.array([-1e3, 300, 200]) * length
    plain, found = (ibsm(Mesh(points, RING.faces, RING.colors)) for points in (decode.points, spiked))
    assert found.scores["ibsm_geo_psnr"] < plain.scores["ibsm_geo_psnr"] - 1
    assert "beyond_the_views" in codes(found)


def test_a_decode_that_is_turned_inside_out_or_out_of_sight_scores_badly():
    assert ibsm(Mesh(RING.points, RING.faces[:, ::-1], RING.colors)).scores["ibsm_geo_psnr"] < 25
    gone = ibsm(Mesh(RING.points + np.array([50, 70, 20]), RING.faces, RING.colors))
    assert set(gone.scores.values()) == {0}
    assert "unmatched_pixels" in codes(gone)


def test_faces_that_are_doubled_for_both_sides_do_not_cancel_in_d2():
    decode = noisy(RING, 5e-3)
    doubled = (Mesh(mesh.points, np.vstack([mesh.faces, mesh.faces[:, ::-1]])) for mesh in (RING, decode))
    assert gauge3d.score(*doubled, ["d2"], **SMALL).scores == gauge3d.score(RING, decode, ["d2"], **SMALL).scores


def test_the_box_gives_the_peak_and_a_decode_may_be_dequantised_already(folder):
    expected = gauge3d.score(*pair(folder), **QUANTISED)
    assert (expected.details["d1"]["peak"], expected.details["d1"]["peak_source"]) == (2.7, "box's longest side")
    points, faces, uvs = ring(9, 3, 8)
    write_obj(folder / "metres.obj", points * 2.7 / 1023 + np.array(BOX.split()[:3], float), faces, uvs / 1023)
    found = gauge3d.score(*pair(folder, "metres.obj"), distorted_position_bits=0, **QUANTISED)
    assert found.scores == pytest.approx(expected.scores, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"uv_bits": None}, "seem to be quantised; give their depth with --uv-bits"),
        ({"uv_bits": 8}, "quantised to more bits"),
        ({"position_bits": 8}, "a_03.obj: it does not lie in the box"),
        ({"box": None}, "need the sequence's box"),
        ({"box": "0 0 0 1 1"}, "box must be 6 numbers"),
        ({"box": [1, 1, 1, 0, 2, 2]}, "the least x, y and z and then the greatest"),
        ({"ibsm_rotation": "1 nan 2"}, "ibsm_rotation must be 3 numbers"),
        ({"distorted_position_bits": 0}, "different coordinate frames"),
    ],
)
def test_conditions_that_do_not_fit_are_refused(folder, change, message):
    with pytest.raises(InputError, match=message):
        gauge3d.score(*pair(folder), preset="vdmc", **QUANTISED | change)


def test_a_baseline_of_meshes_must_share_the_sampling_and_one_of_clouds_has_none(folder):
    result = gauge3d.score(*pair(folder), ["d1"], peak=1, **QUANTISED)
    ours = conditions_of([result])
    before = conditions_of([replace(result, details={"d1": {"version": 1, "peak": 1.0}})])
    assert str(difference(ours, before, "d1_psnr")) == "another d1 sampling (1, not 2)"
    theirs = conditions_of([gauge3d.score(*pair(folder), ["d1"], peak=1, preset="vdmc", **QUANTISED)])
    assert difference(ours, theirs, "d1_psnr").remedy.startswith("add --preset vdmc")
    repainted = Textured(folder / "a_03.obj", folder / "a_04.png"), pair(folder)[1]
    theirs = conditions_of([gauge3d.score(*repainted, ["d1"], peak=1, **QUANTISED)])
    assert difference(ours, theirs, "d1_psnr").name == "reference"
    assert "d1 sampling" not in conditions_of([gauge3d.score(*[PointCloud(RING.points)] * 2, ["d1"])])
