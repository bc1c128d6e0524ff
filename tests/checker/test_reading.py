"""Finding plain inputs and reading their cells, under both versions of the columns."""

import io
import os
import tomllib
import zipfile

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from support import ROOT
from viewrank_check.errors import InputError
from viewrank_check.reading import plain, source
from viewrank_check.reading.cells import is_missing
from viewrank_check.reading.entries import Folder
from viewrank_check.reading.files import InputTable, gather
from viewrank_check.reading.hats import near_parts
from viewrank_check.reading.header import Header
from viewrank_check.spec.columns import CatalogueColumns, Column, Columns, ReadingKeys
from viewrank_check.spec.protocol import Sky

V1, V2 = (
    msgspec.convert(tomllib.loads((ROOT / f"shared_specs/columns.v{n}.toml").read_text("utf-8")), Columns)
    for n in (1, 2)
)
POSITION = {"ra": Column(axis="ra"), "dec": Column(axis="dec")}
NAN = np.nan


def table_of(folder, cells, rules=V2):
    """A catalogue of one column, `x`: in CSV from a list, in Parquet from an Arrow array, and else in `.npz`."""
    if isinstance(cells, list):
        text = "\ufeff X ,other\n" + "".join(f"{cell},\n" for cell in cells)
        (path := folder / "t.csv").write_bytes(text.encode(errors="surrogateescape"))
    elif isinstance(cells, pa.Array):
        parquet.write_table(pa.table({"x": cells}), path := folder / "t.parquet")
    else:
        np.savez(path := folder / "t.npz", x=cells)
    return InputTable([path], CatalogueColumns({"x": Column()}, missing_values=[-99.9]), rules)


def read(table, convert):
    return gather(table.blocks(), lambda block: {"x": convert(block)})["x"]


def numbers(table):
    return read(table, lambda block: block.numbers("x"))


def keys(table):
    return [key for block in table.blocks() for key in block.keys("x").to_pylist()]


@pytest.mark.parametrize("size", range(1, 24))
def test_blocks_never_end_inside_quotes(size):
    rows = [b'a,"b\n""c""\nd"\n', b'5" disc,e\n', b'"",""""\n', b'"f""\n\n","\ng"\r\n', b'"h\n"i",j""\n', b"k,l"]
    expected = [b""]
    for row in rows:
        if len(expected[-1]) > size:
            expected.append(b"")
        expected[-1] += row
    assert list(plain.whole_rows(io.BytesIO(b"".join(rows)), size)) == expected


@pytest.mark.parametrize("size", [1, 2000])
def test_a_quote_that_is_never_closed_is_scanned_once(size, monkeypatch):
    text, scanned, scan = b'a,"b\n' + b'c,""d"",e\n' * 1000, [], plain.ends_inside_quotes
    monkeypatch.setattr(plain, "ends_inside_quotes", lambda piece: scanned.append(len(piece)) or scan(piece))
    assert list(plain.whole_rows(io.BytesIO(text), size)) == [text]
    assert len(text) <= sum(scanned) <= len(text) + text.count(b"\n")  # a quote is put before each further line


@pytest.mark.parametrize("rules", [V1, V2], ids=["v1", "v2"])
def test_numbers_of_both_versions(tmp_path, rules):
    values = numbers(table_of(tmp_path, [" 1.5 ", "+2e1", "N/A", "-99.90", "Infinity", ""], rules))
    np.testing.assert_array_equal(values, [1.5, 20, NAN, NAN, NAN, NAN])


@pytest.mark.parametrize("rules", [V1, V2], ids=["v1", "v2"])
@pytest.mark.parametrize("cell", ["1_0", "0x10", "<3", "+-1", "1e", "1d5", "1 000", "\u22121"])
def test_a_cell_that_is_no_number_is_refused(tmp_path, rules, cell):
    with pytest.raises(InputError, match="not a number"):
        numbers(table_of(tmp_path, [cell], rules))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-nan", "NaN(ind)"], [NAN, NAN]),
        (["-", "None", "\u2014", "\\N", "2"], [NAN, NAN, NAN, NAN, 2]),
        (["TRUE", "false"], [1, 0]),
        (pa.array([True, False, None]), [1, 0, NAN]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (np.array([[b" 1"], [b"na"]]), [1, NAN]),
    ],
)
def test_numbers_of_version_2_alone(tmp_path, cells, expected):
    np.testing.assert_array_equal(numbers(table_of(tmp_path, cells)), expected)
    with pytest.raises(InputError):
        numbers(table_of(tmp_path, cells, V1))


def test_a_missing_value_is_found_at_single_precision_from_version_2(tmp_path):
    cells = pa.array([-99.9, -99.8], pa.float32())
    assert np.isnan(numbers(table_of(tmp_path, cells))).tolist() == [True, False]
    assert not np.isnan(numbers(table_of(tmp_path, cells, V1))).any()
    tiny = table_of(tmp_path, ["0", "1e-60", "16777216"])
    assert is_missing(numbers(tiny), [1e-60, 16777217]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "kind", [pa.string_view(), pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.utf8())]
)
def test_types_count_as_what_they_hold(tmp_path, kind):
    table = table_of(tmp_path, pa.array([" a ", None, "NULL"]).cast(kind))
    assert read(table, lambda block: block.texts("x")).tolist() == ["a", None, None]


def test_bad_bytes_matter_only_in_rows_that_are_used(tmp_path):
    _, block = table_of(tmp_path, ["a", "caf\udce9"]).blocks()
    assert block.take(np.array([0])).texts("x").tolist() == ["a"]
    with pytest.raises(InputError, match="UTF-8"):
        block.texts("x")


def test_a_row_that_starts_like_a_comment_is_not_plain(tmp_path):
    assert keys(table_of(tmp_path, ['"#1"', '"a\n#b"'])) == ["#1", "a\n#b"]
    assert len(read(table_of(tmp_path, ["#1"], V1), lambda block: block.texts("x"))) == 1
    with pytest.raises(InputError, match="starts with #"):
        keys(table_of(tmp_path, ["#1"]))


def test_keys(tmp_path):
    kept = ["012", "+12", "1E5", "12.50", "1.25e+01", "9007199254740993"]
    changed = {"12.0": "12", "-0.": "0", "1.2e+07": "12000000", "1.2345e4": "12345", "?": None}
    assert keys(table_of(tmp_path, [*kept, *changed])) == [*kept, *changed.values()]
    stored = pa.array([-3.0, 0.5, np.inf, 2.0**53 - 1, None])
    assert keys(table_of(tmp_path, stored)) == ["-3", "0.5", None, str(2**53 - 1), None]


@pytest.mark.parametrize(
    "cells", [["9.31684E+11"], [f"{2**53}.0"], pa.array([2.0**53]), np.float32([2**24]), np.float16([2**11])]
)
def test_a_key_that_may_have_lost_digits_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match="lost digits"):
        keys(table_of(tmp_path, cells))


def test_vectors(tmp_path):
    table = table_of(tmp_path, pa.array([None, [], [1.0, None], [-99.9, 4.0]]))
    assert table.vector_size("x") == 2
    values = read(table, lambda block: block.vectors("x", 2))
    np.testing.assert_array_equal(values, [[NAN, NAN], [NAN, NAN], [1, NAN], [NAN, 4]])
    for wrong in (lambda block: block.vectors("x", 3), lambda block: block.texts("x")):
        with pytest.raises(InputError):
            read(table, wrong)
    assert table_of(tmp_path, ["1"]).vector_size("x") is None
    for cells in (pa.array([[], None], pa.list_(pa.int8())), pa.array([["a"]])):
        with pytest.raises(InputError, match="vector"):
            table_of(tmp_path, cells).vector_size("x")


@pytest.mark.parametrize("order", "CF")
def test_saved_arrays_are_read_in_c_order_across_blocks(tmp_path, monkeypatch, order):
    monkeypatch.setattr(source, "BLOCK_ROWS", 2)
    values = np.arange(30.0).reshape(5, 2, 3)
    table = table_of(tmp_path, np.asarray(values, order=order))
    np.testing.assert_array_equal(read(table, lambda block: block.vectors("x", 6)), values.reshape(5, 6))


@pytest.mark.parametrize("cells", [np.array([{}]), np.array(1.0), np.array([1j]), np.array([["a", "b"]])])
def test_a_saved_array_that_is_no_column_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match="cannot be read"):
        numbers(table_of(tmp_path, cells))


def test_names_and_patterns():
    names = ["b", " B", "Z[1]?", "z[1]x", "z2", "z2.mask", "", "(original line)"]
    header = Header("t", names)
    assert [header.places(name, Column()) for name in ("b", "B", "Z2", "z[1]?*")] == [[0], [1], [4], [2]]
    assert header.places("*", Column()) == [0, 1, 2, 3, 4]
    for found, name in ((Header("t", names, 1), "b"), (header, "y*"), (Header("t", ["a", "a"]), "*")):
        with pytest.raises(InputError):
            found.places(name, Column())


def test_a_pattern_must_find_the_same_names_in_every_part(tmp_path):
    parts = [tmp_path / f"{number}.csv" for number in range(3)]
    for part, header in zip(parts, ("z1,z2", "z2,y,z1", "z1,z2,z3"), strict=True):
        part.write_text(header)
    InputTable(parts[:2], CatalogueColumns({"z*": Column()}), V2).check_headers()
    with pytest.raises(InputError, match="other columns"):
        InputTable(parts, CatalogueColumns({"z*": Column()}), V2).check_headers()


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_a_damaged_npz_is_refused_however_it_is_packed(tmp_path, packing):
    with zipfile.ZipFile(path := tmp_path / "t.npz", "w", packing) as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.arange(1000.0))
    table = InputTable([path], CatalogueColumns({"x": Column()}), V2)
    assert numbers(table).tolist() == list(range(1000))
    content = path.read_bytes()
    path.write_bytes(content[:44] + b"\xff" * 100 + content[144:])
    with pytest.raises(InputError, match="cannot be read"):
        numbers(table)


def parts_of(folder, names, rules=V2):
    for name in names:
        (folder / "t" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "t" / name).touch()
    data = Folder(folder, rules)
    return [data.recorded(part).removeprefix("t/") for part in data.parts(data.named("t"))]


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        (["b.csv", "a.csv", ".a", "Thumbs.db", "README.md", "_SUCCESS", "~$a.csv"], ["a.csv", "b.csv"]),
        (["a-b/1.pq", "a/2.parq", "_metadata"], ["a/2.parq", "a-b/1.pq"]),
        (["info.csv", "d/Norder=1/Dir=0/Npix=7.parquet", "d/x.parquet"], ["d/Norder=1/Dir=0/Npix=7.parquet"]),
    ],
)
def test_parts(tmp_path, names, parts):
    assert parts_of(tmp_path, names) == parts


def test_a_name_that_is_not_utf8_is_recorded_in_escapes(tmp_path):
    assert Folder(tmp_path, V2).recorded(tmp_path / os.fsdecode(b"caf\xe9.csv")) == "caf\\xe9.csv"


@pytest.mark.parametrize(
    ("names", "rules"),
    [([".a"], V2), (["a/1.csv"], V2), (["a/Norder=0/Npix=1.pq", "b/Norder=0/Npix=1.pq"], V2), (["a/1.parquet"], V1)],
)
def test_a_folder_that_is_no_catalogue_is_refused(tmp_path, names, rules):
    with pytest.raises(InputError):
        parts_of(tmp_path, names, rules)


def positions(path, ra, dec=None, unit=None, other="other", **keys):
    fields = [
        pa.field("ra", pa.float64(), metadata=unit and {"unit": unit}),
        ("dec", pa.float64()),
        (other, pa.bool_()),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table([ra, dec or [0.0] * len(ra), [False] * len(ra)], pa.schema(fields)), path)
    return InputTable([path], CatalogueColumns(POSITION, keys=ReadingKeys(**keys)), V2)


@pytest.mark.parametrize("cause", [{"unit": "h"}, {"ra_unit": "rad"}, {"equinox": "B1950"}, {"other": "ra.mask"}])
def test_what_needs_converting_cannot_be_read_in_place(tmp_path, cause):
    positions(tmp_path / "t.pq", [1.0], unit="h", ra_unit="deg", equinox="J2000").refuse_unconverted(frozen=False)
    with pytest.raises(InputError) as refusal:
        positions(tmp_path / "t.pq", [1.0], **cause).refuse_unconverted(frozen=False)
    assert refusal.value.clause == "F5"


@pytest.mark.parametrize("sign", [1, -1])
def test_an_ra_that_could_be_in_hours(tmp_path, sign):
    path, hours = tmp_path / "t.pq", [sign * 24.0] * 20
    positions(path, [*hours[1:], None]).refuse_doubtful_angles()
    positions(path, [*hours, sign * 24.1]).refuse_doubtful_angles()
    positions(path, hours, unit="deg").refuse_doubtful_angles()
    positions(path, hours, ra_unit="deg").refuse_doubtful_angles()
    with pytest.raises(InputError, match="no unit"):
        positions(path, hours).refuse_doubtful_angles()


@pytest.mark.parametrize(("ra", "near"), [(0.0, [4]), (45.0, [4, 5]), (225.0, [6]), (None, [4])])
def test_only_the_partitions_near_a_parent_are_inputs(tmp_path, ra, near):
    """Pixels 4, 5 and 6 of order 0 are centred on the equator at RA 0, 90 and 180."""
    parts = {pixel: tmp_path / f"j/Norder=0/Npix={pixel}.parquet" for pixel in (4, 5, 6)}
    join = InputTable(list(parts.values()), CatalogueColumns(POSITION, radius_arcsec=1), V2, tmp_path / "j")
    sky = Sky(0, 0, np.eye(3).tolist())
    assert near_parts(join, positions(tmp_path / "t.pq", [ra]), sky) == [parts[pixel] for pixel in near]
