import pytest

from gauge3d import InputError
from gauge3d.formats.sheet import read_sheet
from gauge3d.sweep.manifest import read_manifest
from gauge3d.sweep.plan import Row

HEADER = "content,codec,rate,reference,distorted,bytes"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "d").mkdir()
    for name in "ref.ply", "d/1.ply", "1.bin":
        (tmp_path / name).write_bytes(bytes(2194))

    def read(text):
        (tmp_path / "sweep.csv").write_bytes(text.encode())
        return read_manifest(tmp_path / "sweep.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER},geometry_bytes,peak\nloot,a,01,ref.ply,d/1.ply,2194,2000,511.5\n",
        f"\ufeffMy sweep,,\r\n\r\n{HEADER},Geometry Bytes,peak,notes,\r\n"
        ',,,\r\nloot, a ,01,ref.ply,d\\1.ply,"2,194",2000.0,511.5,x,',
        f"sep=;\n{HEADER.upper().replace(',', ';')};geometry_bytes;peak\n"
        "loot;a;01;ref.ply;d/1.ply;2.194;2\u00a0000;511,5\n",
        "codec\tcontent\trate\treference\tdistorted\tbitstream\tgeometry_bytes\tpeak\tframe\n"
        "a\tloot\t01\tref.ply\td/1.ply\t1.bin\t2000\t511.5\n",
    ],
)
def test_spreadsheets_give_the_same_row(read, tmp_path, text):
    assert read(text) == [Row("loot", "a", "01", tmp_path / "ref.ply", tmp_path / "d/1.ply", 2194, 2000, peak=511.5)]


def test_all_faults_come_together_by_line(read):
    lines = [
        ("loot,a,r1,ref.ply,gone.ply,1.13E+05", ["no file", "whole number"]),
        (",a,r2,ref.ply,d/1.ply,0", ["content is empty", "at least 1"]),
        ("loot,a,r1,ref.ply,d/1.ply,10,,11", ["more than the total", "repeated"]),
        ("loot,a,r3,ref.ply,d/1.ply,10,1.bin,,,-1", ["the bitstream has 2194", "peak must be"]),
        ("loot,a,r4,ref.ply,d,,,,,,extra", ["11 cells", "no file", "bytes is empty"]),
        ("seq,a,r1,ref.ply,d/1.ply,2.000,,,0", ["whole number", "lacks 1 of its content's frames"]),
        ("seq,a,r2,ref.ply,d/1.ply,5,,,0", []),
        ("seq,a,r2,ref.ply,d/1.ply,5,,,1", []),
        ("seq,a,r3,ref.ply,d/1.ply,5", ["frame is empty"]),
        ("loot,A,r9,ref.ply,d/1.ply,5", ["but 'a' in an earlier row"]),
    ]
    with pytest.raises(InputError) as caught:
        read("\n".join([f"{HEADER},bitstream,geometry_bytes,frame,peak", *(line for line, _ in lines)]))
    expected = [(number, fault) for number, (_, faults) in enumerate(lines, 2) for fault in faults]
    for reported, (number, fault) in zip(str(caught.value).splitlines(), expected, strict=True):
        assert f"line {number}: " in reported
        assert fault in reported


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("codec,rate\na,b", "(?s)'content'.*'reference'.*'distorted'.*'bytes' or 'bitstream'"),
        (f"{HEADER},peek\nloot,a,r1,ref.ply,d/1.ply,1,5", "name it 'peak'"),
        (f"{HEADER},peak\nloot,a,r1,ref.ply,d/1.ply,1,1.023".replace(",", ";"), "write 1023 or 1,023"),
        (HEADER, "no rows"),
        ("", "no header"),
    ],
)
def test_a_bad_header_or_an_ambiguous_number_is_explained(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_title_that_names_the_codec_is_not_the_header(read):
    assert [row.bytes for row in read(f"Codec,G-PCC\n{HEADER}\nloot,a,r1,ref.ply,d/1.ply,5")] == [5]


@pytest.mark.parametrize("last", ["", '"fine"', '"also open'])
def test_a_stray_quote_cannot_swallow_rows(read, last):
    def manifest(*notes):
        return "\n".join([f"{HEADER},notes", *(f"c{n},a,r1,ref.ply,d/1.ply,5,{note}" for n, note in enumerate(notes))])

    assert len(read(manifest('"two\nlines, ""quoted"""', '5" figure', last))) == 3
    with pytest.raises(InputError, match="line 3: a cell opens with"):
        read(manifest("", '"open', "", last))


def test_a_row_gives_its_own_options(read, tmp_path):
    first, second = read(
        f"{HEADER},normals,metric,any_frame,preset\nloot,a,r1,ref.ply,d/1.ply,5,d/1.ply,d1+d2,TRUE,ford\n"
        "loot,a,r2,ref.ply,d/1.ply,5"
    )
    assert first.options == {"normals": tmp_path / "d/1.ply", "metrics": "d1+d2", "any_frame": True, "preset": "ford"}
    assert second.options == {}
    with pytest.raises(InputError, match=r"(?s)line 2: there is no file.*line 2: unknown preset 'fast'"):
        read(f"{HEADER},normals,preset\nloot,a,r1,ref.ply,d/1.ply,5,gone.ply,fast")


def test_a_label_has_one_unicode_form_and_a_path_keeps_its_own(read, tmp_path):
    (tmp_path / "cafe\u0301.ply").touch()
    with pytest.raises(InputError, match=r"^[^\n]*line 3: caf\u00e9/a/r1 is repeated$"):
        read(f"{HEADER}\ncaf\u00e9,a,r1,ref.ply,d/1.ply,5\ncafe\u0301,a,r1,ref.ply,cafe\u0301.ply,5")
    assert set(read_sheet(tmp_path / "sweep.csv", ["content"]).text("content")) == {"caf\u00e9"}


def test_a_range_of_frames_fills_patterns_and_shares_the_totals(read, tmp_path):
    for frame in 9, 10, 11:
        (tmp_path / f"{frame:04}.ply").write_bytes(bytes(frame))
    header = f"{HEADER},bitstream,frame,geometry_bytes,attribute_bytes,encode_seconds,class,fps"
    rows = read(
        f"{header}\nloot,a,r1,{{frame:04}}.ply,%04d.ply,,1.bin,9-11,1097,1097,6,A,30\n"
        "loot,a,r2,%04d.ply,%04d.ply,30,%04d.ply,9..11,,,,A,30"
    )
    assert [row.reference.name for row in rows] == ["0009.ply", "0010.ply", "0011.ply"] * 2
    assert [row.bytes for row in rows] == [732, 731, 731, 9, 10, 11]
    assert [sum(getattr(row, name) for row in rows[:3]) for name in ("geometry_bytes", "attribute_bytes")] == [1097] * 2
    assert (rows[2].frame, rows[2].encode_seconds, rows[2].class_, rows[2].fps) == (11, 2, "A", 30)
    for line, message in [
        ("ref.ply,%04d.ply,9,,9-11", "reference is the same file for every frame"),
        ("%04d.ply,%04d.ply,9,,9-12", "no file .*0012.ply"),
        ("%04d.ply,%04d.ply,9,,9-999999999999", "at most 100,000"),
        ("%04d.ply,%04d.ply,9,,9,,,,A\nloot,a,r2,ref.ply,ref.ply,9,,9,,,,B", "class is 'B', but 'A' in an earlier"),
    ]:
        with pytest.raises(InputError, match=message):
            read(f"{header}\nloot,a,r1,{line}")
