import pytest

from gauge3d import InputError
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
