import numpy as np
import pytest
from scipy.io import savemat

from gauge3d import InputError
from gauge3d.datasets.reading import as_input_errors
from gauge3d.datasets.tables import features_of, read_mat, sheet_features, sheet_ratings
from gauge3d.formats.sheet import read_sheet
from gauge3d_models.ratings import concatenate, make_ratings

CLEAN = "content,mos,my_score\nant,1.5,30.25\nbée,4,41\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    sheet = read_sheet(tmp_path / "t.csv", ("mos", "content"))
    return sheet_ratings(sheet, sheet.numbers("my_score"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "MOS\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Ratings, May\n\nMy Score, MOS ,Content\n"30,25","1,5",ANT\n41,4,Bée',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    ratings = read(tmp_path, text)
    assert ratings.content.tolist() == ["ant", "bée"]
    assert ratings.mos.tolist() == [1.5, 4]
    assert ratings.values.tolist() == [30.25, 41]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header with a column named 'mos'"),
        ("content,mos,my_score\n", "no rows"),
        (CLEAN.replace("content", "scene"), "no column named 'content'"),
        (CLEAN.replace("my_score", "my_score,My Score"), "more than one column named 'my_score'"),
        (CLEAN.replace("1.5", ""), "line 2: mos is empty"),
        (CLEAN.replace("1.5", "nan"), "line 2: mos is 'nan'"),
        (CLEAN.replace("1.5", "inf"), "line 2: mos is 'inf'"),
        (CLEAN.replace("1.5", "1,5"), "line 2: 4 cells, but the header has 3"),
        (CLEAN.replace("30.25", '"1,234"'), "line 2: my_score is '1,234'"),
        (CLEAN.replace(",41", ""), "line 3: my_score is empty"),
        (CLEAN + "Total,5.5,71.25", "line 4: 'Total' looks like a summary"),
        (CLEAN.replace("1.5", "4"), "every mos is 4"),
        (CLEAN.replace("1.5", "-2"), "--scale"),
        ("content,mos,my_score,mos_min,mos_max\na,1,1,1,5\nb,6,2,1,5", "outside the scale 1 to 5"),
        ("content,mos,my_score,mos_min,mos_max\na,1,1,1,5\nb,6,2,1,10", "line 3: the scale changes"),
    ],
)
def test_a_faulty_or_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message), as_input_errors():
        read(tmp_path, text)


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, CLEAN, "utf-16")


@pytest.mark.parametrize(("mos", "scale"), [([0.2, 0.9], (0, 1)), ([1, 4.8], (1, 5)), ([2, 9], (1, 10))])
def test_an_unstated_scale_is_the_narrowest_usual_one(mos, scale):
    ratings = make_ratings("t", ["a", "b"], np.array(mos), np.zeros(2))
    assert (ratings.mos_min[0], ratings.mos_max[0]) == scale


@pytest.mark.parametrize("limit", [None, 2, 3, 99])
def test_a_content_stays_in_one_fold_across_data_sets(ratings, limit):
    other = make_ratings("other", ["Ant ", "eel"], np.array([1.0, 4.0]), np.zeros((2, 45)))
    both = concatenate([ratings, other])
    folds = both.folds(limit)
    assert len(folds) == min(limit or 5, 5)
    assert (np.sum(folds, axis=0) == 1).all()
    assert all(not set(both.content[fold]) & set(both.content[~fold]) for fold in folds)
    assert folds[0][[0, 48]].all()


def test_mat_files_are_ordered_by_coefficient_scale_and_value(tmp_path):
    components = np.zeros((4, 5, 3, 3))
    components[:, 4, 2, 1] = 0.5
    savemat(tmp_path / "Lab_features_tensor.mat", {"components": components})
    savemat(tmp_path / "Lab_mos_tensor.mat", {"mos": [[1], [2], [3], [4]]})
    ratings = read_mat(tmp_path / "Lab_mos_tensor.mat", contents=["a", "b"])
    assert [features_of("msissm").names[index] for index in np.flatnonzero(ratings.values[0])] == ["chroma_low_omega"]
    assert ratings.content.tolist() == ["a", "a", "b", "b"]
    with pytest.raises(InputError, match="--contents"):
        read_mat(tmp_path / "Lab_features_tensor.mat")
    whole = (tmp_path / "Lab_mos_tensor.mat").read_bytes()
    for damaged in (b"", b"mos\n1\n" * 40, whole[:60], whole[:-9]):
        (tmp_path / "Lab_mos_tensor.mat").write_bytes(damaged)
        with pytest.raises(InputError, match=r"cannot read .*Lab_mos_tensor\.mat"):
            read_mat(tmp_path / "Lab_features_tensor.mat", contents=["a", "b"])


@pytest.mark.parametrize("name", ["SJTU", "MPCCD"])
def test_the_authors_files_equal_the_tables(data, name):
    published = read_mat(data / "ratings" / "original" / f"{name}_features_tensor.mat")
    sheet = read_sheet(data / "ratings" / f"{name.lower()}.csv", ("mos", "content"))
    table = sheet_ratings(sheet, sheet_features(sheet, features_of("msissm")))
    assert published.content.tolist() == table.content.tolist()
    np.testing.assert_allclose(published.values, table.values, atol=1e-5)
    np.testing.assert_allclose(published.target, table.target, atol=1e-5)
