"""Tables in text, as people save them."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from support import call, failure, labelled, predict, report, room, same_fields

NAMES = "x", "y", "z", "red", "green", "blue"
ROWS = [
    ["500000.125", "-2.5", "0.001", "10", "200", "30"],
    ["500001", "1234.75", "2.25", "255", "0", "180"],
    ["500000.5", "0.1", "-1e-3", "7", "8", "9"],
]


def table(
    separator: str = " ", head: str = "", end: str = "\n", cell: Callable[[str], str] = str
) -> str:
    return head + "".join(separator.join(map(cell, row)) + end for row in ROWS)


def with_commas(cell: str) -> str:
    return cell.replace(".", ",")


def read(model: Path, path: Path, content: str | bytes, *flags: str) -> dict[str, np.ndarray]:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return labelled(model, path, "--fill", "colour=128", *flags)


FORMS = {
    "S3DIS": table(),
    "aligned": table("  \t ", end=" \n"),
    "commas": table(", "),
    "no last line feed": table().rstrip(),
    "decimal commas": table(";", "X;Y;Z;R;G;B\n", cell=with_commas),
    "decimal commas and spaces": table(cell=with_commas),
    "quoted decimal commas": table(",", cell=lambda cell: f'"{with_commas(cell)}"'),
    "quotes": table(",", '"X","Y","Z","Red","Green","Blue"\n', cell=lambda cell: f'"{cell}"'),
    "thousands": table("\t").replace("500000.", "500,000.").replace("1234.", "1 234."),
    "Excel": table(";", "\ufeffsep=;\r\nMy scan;;;;;\r\n;;;;;\r\nx;y;z;r;g;b;\r\n", ";\r\n"),
    "UTF-16": table("\t", "x\ty\tz\tr\tg\tb\r\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": table().encode("utf-16-be"),
    "carriage returns": table(end="\r"),
    "CloudCompare": table(head="//X Y Z R G B\n3\n"),
    "numbers in a title": table(head="Scan of 5 1 2024 noon\nx y z r g b\n"),
    "units": table(head="X (m) Y (m) Z (m) R G B\n"),
    "title and blank rows": table(head="The office, on 3 May\n\n", end="\n\n"),
    "comments": table(head="# x y z r g b\n", end="\n# 1 2 3\n"),
    "empty first column": table(",", ",", "\n,"),
    "pandas": table(",", "0,1,2,3,4,5\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_points(model: Path, tmp_path: Path, form: str) -> None:
    flags = ("--columns", "x,y,z,r,g,b") if form == "pandas" else ()
    found = read(model, tmp_path / "a.TXT", FORMS[form], *flags)
    assert list(found) == [*NAMES, "prediction", "confidence"]
    np.testing.assert_array_equal([found[name] for name in NAMES], np.array(ROWS, float).T)
    assert (found["x"].dtype, found["red"].dtype) == (np.float64, np.uint8)


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        ("a.csv", "B,Z,time,g,Y,x,R\n1,2.5,3,4,5,6,7\n", "blue z time green y x red"),
        ("a.csv", "Northing,Easting,Elevation,r\n1.5,2,3,4\n", "y x z r"),
        (
            "a.asc",
            "//X Y Z Rf Gf Bf Nx Ny Nz\n1 2 3 .1 .2 .3 0 0 1\n",
            "x y z red green blue nx ny nz",
        ),
        ("a.pts", "1\n1.5 2 3 -7 1 2 3\n1\n1.5 2 3 9 1 2 3\n", "x y z intensity red green blue"),
        ("a.txt", "1.5 2 3 -700 90 80 70\n", "x y z intensity red green blue"),
        ("a.txt", "1.5 2 3 90 80 70 12\n", "x y z red green blue label"),
        ("a.txt", "1.5 2 3 0.6 -0.8 0\n", "x y z nx ny nz"),
        ("a.txt", "1.5 2 3 0.1 0.2 0.3\n", "x y z red green blue"),
        ("no extension", "1.5 2 3 4\n", "x y z column_3"),
        ("a.csv", "x,y,z\n", "x y z"),
    ],
)
def test_names(tmp_path: Path, name: str, content: str, fields: str) -> None:
    (tmp_path / name).write_text(content)
    found = report("inspect", tmp_path / name)["fields"]
    assert [field["name"] for field in found] == fields.split()


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("1,5,2,5,3,5\n", 1, "decimal commas"),
        ("x,y,z\n1,5,2,5,3,5\n", 2, "decimal marks"),
        ("1.5 2 3 0.6 0.8 0\n", 1, "a colour or a normal"),
        ("1.5 2 3 90 80 70 60\n", 1, "the colour may start"),
        ("1 1.5 2.5 3.5\n2 1.5 2.5 3.5\n3 1.5 2.5 3.5\n", 1, "the point's number"),
        ("".join(f"{9 + row**2}.5 1.5 2.5 3.5\n" for row in range(12)), 1, "number or time"),
        ("x;y;z;size\n1,5;2;3;997\n1,5;2;3;1.164\n", 3, "thousands"),
        ("1,234\t2\t3\n987\t2\t3\n", 1, "thousands"),
        ("1.5 2 3\n1.5 2 3\n1,234 2 3\n", 3, "thousands"),
        ("1.5 2 3\n\n1.5 2\n1.5 2 3\n", 3, "2 values, not 3"),
        ("1.5 2\n1.5 2 3\n1.5 2 3\n", 1, "2 values, not 3"),
        ("1.5 2 3\n" * 50_000 + "1.5 2 3x\n", 50_001, '"3x" in column 3'),
        ("x,y,z\n#DIV/0!,2,3\n1,2,3\n", 2, '"#DIV/0!" in column 1 (x)'),
        ("x,y,z\nab,cd,3\n1,2,3\n", 2, '"ab" in column 1 (x)'),
        ("1,234.5,2.5,3.5\n", 1, "thousands"),
        ("lat,lon,alt\n1.5,2,3\n", 1, "does not name x, y and z"),
        ("x,y,z,x\n1.5,2,3,4\n", 1, "two columns 'x'"),
        ("9000000000\n1.5 2 3\n", 1, "promises 9000000000 points, but 1"),
        ("1\n1.5 2 3\n2\n1.5 2 3\n", 3, "promises 2 points, but 1"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_doubts_name_the_line(tmp_path: Path, content: str, line: int, cause: str) -> None:
    (tmp_path / "a.txt").write_text(content)
    message = failure("inspect", tmp_path / "a.txt")
    assert f"line {line}" in message
    assert cause in message


def test_columns_settle_a_doubt(model: Path, tmp_path: Path) -> None:
    found = read(model, tmp_path / "a.csv", "1,5,2,6,3,7\n", "--columns", "Z,-,x,-,y,size")
    assert [found[name][0] for name in ("x", "y", "z", "column_1", "size")] == [2, 3, 1, 5, 7]
    assert "names 3 columns" in failure("inspect", tmp_path / "a.csv", "--columns", "x,y,z")


def test_a_guess_is_told(model: Path, tmp_path: Path) -> None:
    (tmp_path / "a.txt").write_text(table())
    told = call("label", model, tmp_path / "a.txt", "-o", tmp_path / "a.npy").stderr
    assert "taken as x,y,z,red,green,blue" in told


def test_gaps_keep_their_rows(model: Path, tmp_path: Path) -> None:
    found = read(model, tmp_path / "a.csv", "x,y,z,i\n1,,3,\nNA,2,-inf,4\n1,2,3,5\n")
    np.testing.assert_array_equal(found["i"], [np.nan, 4, 5])
    np.testing.assert_array_equal(found["prediction"] >= 0, [False, False, True])


def test_numbers_are_exact_and_late_ones_widen_a_column(model: Path, tmp_path: Path) -> None:
    random = np.random.default_rng(0)
    count = 80_000
    values = random.normal(size=count) * 10.0 ** random.integers(-3, 10, count)
    cells = list(map("{:.{}f}".format, values, random.integers(0, 19, count)))
    late = [*[7] * (count - 1), 2**63 + 1]
    rows = "".join(map("nan,0,0,{},{}\n".format, cells, late)).replace("nan", "0", count - 1)
    found = read(model, tmp_path / "a.csv", "x,y,z,value,late\n" + rows)
    assert found["value"].tolist() == list(map(float, cells))
    assert found["late"].tolist() == late


@pytest.mark.parametrize("extension", ["csv", "xyz", "tsv", "pts"])
def test_output_reads_back(model: Path, scan: Path, extension: str) -> None:
    output = scan.with_name(f"out.{extension}")
    call("label", model, scan, "-o", output)
    head, *rows = output.read_text().removeprefix("//").replace(",", " ").splitlines()
    assert head.split() == [*NAMES, "label", "prediction", "confidence"]
    found = np.loadtxt(rows[-len(room()) :], [(name, "f4") for name in head.split()])
    same_fields(found, room())
    np.testing.assert_array_equal(found["prediction"], predict(model, scan))
    np.testing.assert_array_equal(labelled(model, output)["z"].astype("f4"), room()["z"])


def test_text_columns_stay_text_or_are_said_to_be_lost(model: Path, tmp_path: Path) -> None:
    scan, output = tmp_path / "a.csv", tmp_path / "out.csv"
    scan.write_text('name;x;y;z;r;g;b;=a, "b"\n"A ""1""; 2";1,5;2;3;4;5;6;7\n=1+1;1;2;3;4;5;6;7\n')
    call("label", model, scan, "-o", output)
    rows = list(csv.reader(output.read_text().splitlines()))
    assert [row[:2] for row in rows] == [["name", "x"], ['A "1"; 2', "1.5"], ["'=1+1", "1"]]
    assert rows[0][7] == '\'=a, "b"'
    told = call("label", model, scan, "-o", tmp_path / "out.ply").stderr
    assert "lacks the input's column 'name'" in told
    assert "is written as" in told


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize(
    ("name", "written"),
    [("a\vb\fc\x1ad\te\rf", None), ("a\1b", "a_b"), ("a\nb", "a_b"), ("\va\x1a", "_a_")],
)
def test_names_with_control_characters_read_back(
    model: Path, tmp_path: Path, suffix: str, name: str, written: str | None
) -> None:
    points = room(20)
    columns = {key: points[key] for key in NAMES} | {name: points["label"]}
    np.savez(tmp_path / "a.npz", **columns)
    told = call("label", model, tmp_path / "a.npz", "-o", tmp_path / f"b{suffix}").stderr
    assert ("is written as" in told) == (written is not None)
    found = report("inspect", tmp_path / f"b{suffix}")["fields"]
    names = [*NAMES, written or name, "prediction", "confidence"]
    assert [field["name"] for field in found] == names
    assert found[6]["max"] == points["label"].max()


def test_a_mark_before_a_name_keeps_the_point(model: Path, tmp_path: Path) -> None:
    named = read(model, tmp_path / "a.csv", "id,x,y,z\nA1,1.5,2,3\n#2,2.5,2,3\n%3,3.5,2,3\n")
    assert named["x"].tolist() == [1.5, 2.5, 3.5]
    (tmp_path / "b.csv").write_text("x,y,z\n1.5,2,3\n#2.5,2,3\n3.5,2,3\n")
    found = report("inspect", tmp_path / "b.csv")
    assert found["points"] == 2
    assert any("left out as comments" in note for note in found["notes"])


def test_codes_and_stamps_keep_their_digits(model: Path, tmp_path: Path) -> None:
    cells = [["007", "1700000000.123456789"], ["010", "1700000001.100000000"]]
    rows = "".join(f"1.5,2,{z},{code},{stamp}\n" for z, (code, stamp) in enumerate(cells))
    (tmp_path / "a.csv").write_text("x,y,z,code,stamp\n" + rows)
    call("label", model, tmp_path / "a.csv", "-o", tmp_path / "b.csv", "--fill", "colour=128")
    with (tmp_path / "b.csv").open() as file:
        assert [[row["code"], row["stamp"]] for row in csv.DictReader(file)] == cells
