"""Originals in every format, held to copies that are written out here by hand."""

import bz2
import csv
import gzip
import lzma
import sys

import h5py
import msgspec
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as parquet
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table

from checker.test_reading import V2
from viewrank_check.findings import Code, Findings
from viewrank_check.originals import binary
from viewrank_check.originals.confirm import Pair, confirm_part
from viewrank_check.originals.record import ColumnRead, FileRead
from viewrank_check.reading import source
from viewrank_check.reading.source import TooLarge
from viewrank_check.site import Site
from viewrank_check.spec.columns import CatalogueColumns, Column, ReadingKeys

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
KINDS = {
    "id": Column("key"),
    "note": Column("text"),
    "secret": Column("unread"),
    "ra": Column(axis="ra"),
    "RA1950": Column(axis="ra"),
    "RAdeg": Column(axis="ra"),
    "dec": Column(axis="dec"),
    "DEdeg": Column(axis="dec"),
    "mass": Column(unit="solMass"),
}
FACTS = {"separator": None, "header_line": None, "units_line": None, "table": None, "equinox": None, "joined_on": None}
FLAGS = {"gzip": False, "decimal_comma": False, "row_names": False}


def record_of(path, form, copy, converted=None, **facts):
    columns = [ColumnRead(name, None, (converted or {}).get(name), KINDS.get(name, Column()).kind) for name in copy]
    fields = FACTS | FLAGS | {"columns": columns, "rows": len(next(iter(copy.values())))} | facts
    return FileRead("table", path.name, "table.csv", format=form, counted_in="row", set_aside={}, **fields)


def write_copy(folder, copy):
    if any(isinstance(cell, list) for cells in copy.values() for cell in cells):
        parquet.write_table(pa.table(copy), path := folder / "copy.parquet")
        return path
    with (path := folder / "copy.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(copy), *zip(*copy.values(), strict=True)])
    return path


def differences(path, form, copy, written=None, keys=None, frozen=False, has_room=lambda _: True, **facts):
    """The messages on a copy that is `written` in place of the true one."""
    layout = CatalogueColumns({name: KINDS.get(name, Column()) for name in copy}, keys=ReadingKeys(**keys or {}))
    layout = msgspec.structs.replace(layout, missing_values=[-999.0] if frozen else [])
    written = written or copy
    place = {"(original row)": ["1"] * len(next(iter(written.values())))}
    site = Site(Findings(), Code.IMPORT)
    pair = Pair(path, record_of(path, form, copy, **facts), layout, V2, not frozen)
    confirm_part(pair, write_copy(path.parent, written | place), has_room, site)
    return [finding.message for finding in site.findings.kept]


def alterations(copy):
    """Each cell edited or emptied, and rows and columns dropped, added and swapped."""
    for name, cells in copy.items():
        for row, cell in enumerate(cells):
            is_vector = any(isinstance(other, list) for other in cells)
            for new in ([7.5, *(cell or [])[1:]], None) if is_vector else ("7.5", ""):
                if new != cell:
                    yield copy | {name: [*cells[:row], new, *cells[row + 1 :]]}
    for reorder in (lambda cells: cells[1:], lambda cells: cells[:-1], lambda cells: cells + cells[-1:]):
        yield {name: reorder(cells) for name, cells in copy.items()}
    first, second, *_ = copy
    if len(copy[first]) > 1:
        yield {name: cells[::-1] for name, cells in copy.items()}
    yield copy | {first: copy[second], second: copy[first]}
    yield dict(list(copy.items())[1:])
    yield dict(reversed(copy.items()))


def confirmed(path, form, copy, **options):
    """The copy is accepted, and no alteration of it is."""
    assert differences(path, form, copy, **options) == []
    for written in alterations(copy):
        assert differences(path, form, copy, written, **options), written


def text_file(folder, text, name="t.txt"):
    (folder / name).write_bytes(text.encode(errors="surrogateescape"))
    return folder / name


def sample():
    return Table(
        {
            "id": [2**60 + 1, 2, 3],
            "x": MaskedColumn(np.float32([0.1, 5, -2.5]), mask=[False, True, False]),
            "unused": [1, 2, 3],
            "note": ["a b", "c", "d"],
            "secret": [4.0, 5.0, 6.0],
        }
    )


SAMPLE = {"id": [str(2**60 + 1), "2", "3"], "x": ["0.1", "", "-2.5"], "note": ["a b", "c", "d"], "secret": [""] * 3}


@pytest.mark.parametrize(
    ("form", "options", "facts"),
    [
        ("fits", {"format": "fits"}, {}),
        ("votable", {"format": "votable", "tabledata_format": "binary2"}, {}),
        ("hdf5", {"format": "hdf5", "path": "a/b", "serialize_meta": True}, {}),
        ("ecsv", {"format": "ascii.ecsv"}, {"header_line": 10}),
        ("ipac", {"format": "ascii.ipac"}, {"header_line": 1}),
    ],
)
def test_what_astropy_writes(tmp_path, monkeypatch, form, options, facts):
    monkeypatch.setattr(source, "BLOCK_ROWS", 2)
    monkeypatch.setattr(binary, "FITS_BLOCK_BYTES", 64)
    sample().write(tmp_path / "t", **options)
    confirmed(tmp_path / "t", form, SAMPLE, **facts)


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_compression_is_told_by_the_first_bytes(tmp_path, packer):
    sample().write(path := tmp_path / "t", format="fits")
    path.write_bytes(packer.compress(path.read_bytes()))
    assert differences(path, "fits", SAMPLE) == []
    path.write_bytes(path.read_bytes()[:-40])
    assert differences(path, "fits", SAMPLE)


@pytest.mark.parametrize("form", ["fits", "votable", "hdf5", "workbook", "parquet", "arrow", "npz", "cds", "ecsv"])
def test_a_false_format_is_a_finding(tmp_path, form):
    path = text_file(tmp_path, "id;x\na;1\n")
    assert differences(path, form, {"id": ["a"], "x": ["1"]}, header_line=1)


def test_fits_scaling_nulls_logicals_and_vectors(tmp_path):
    columns = [
        fits.Column("id", "I", bzero=2**15, null=7, array=np.uint16([40000, 7])),
        fits.Column("x", "I", null=-1, array=[3, -1]),
        fits.Column("note", "L", array=[True, False]),
        fits.Column("z", "4E", dim="(2,2)", array=[[[0.5, 1], [2, np.nan]], [[4, 5], [6, 7]]]),
        fits.Column("v", "PJ()", array=[[1, 2], [3, 4]]),
    ]
    table = fits.BinTableHDU.from_columns(columns, name="two")
    fits.HDUList([fits.PrimaryHDU(np.ones(3)), fits.BinTableHDU(sample()), table]).writeto(path := tmp_path / "t")
    path.write_bytes(path.read_bytes().replace(b"EXTNAME = 'TWO     '", b"TSCAL2  =        0.5"))
    copy = {"id": ["40000", ""], "x": ["1.5", ""], "note": ["true", "false"]}
    assert differences(path, "fits", copy, keys={"table_name": 2}, table=2) == []
    assert "2 of the 2 tables" in differences(path, "fits", copy, table=2)[0]
    confirmed(path, "fits", copy | {"z": [[0.5, 1, 2, None], [4, 5, 6, 7]], "v": [[1, 2], [3, 4]]}, table=2)


def test_a_blank_in_an_ascii_fits_table_is_null(tmp_path):
    columns = [fits.Column("id", "I4", array=[1, 999]), fits.Column("x", "D12.3", array=[2.5, 0.125])]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "t")
    path.write_bytes(path.read_bytes().replace(b" 999", b"    "))
    confirmed(path, "fits", {"id": ["1", ""], "x": ["2.500E+00", "1.250E-01"]})


VOTABLE = """<VOTABLE xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE>
<TABLE ID="model"><FIELD name="id" datatype="long"><VALUES ID="v" null="0x10"/></FIELD>
<FIELD ID="x" datatype="int"><VALUES ref="v"/></FIELD><FIELD name="y" datatype="float"><VALUES null="-9.9"/></FIELD>
<FIELD name="note" datatype="boolean"/>
<FIELD name="z" datatype="short" arraysize="2"><VALUES null="-1"/></FIELD></TABLE>
<TABLE ref="model"><DATA><TABLEDATA>
<TR><TD>0xff</TD><TD>16</TD><TD>-9.90</TD><TD>T</TD><TD>1 -1</TD></TR>
<TR><TD>16</TD><TD> 3 </TD><TD>0.1</TD><TD>?</TD><TD>0x2 3</TD></TR>
</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""


def test_votable_nulls_and_references(tmp_path):
    copy = {"id": ["255", ""], "x": ["", "3"], "y": ["", "0.1"], "note": ["true", ""], "z": [[1, None], [2, 3]]}
    confirmed(text_file(tmp_path, VOTABLE), "votable", copy)


def test_votable_binary_vectors(tmp_path):
    document = votable.from_table(Table({"id": ["a", "bc"], "z": [[1.0, np.nan], [3, 4]]}))
    document.to_xml(str(tmp_path / "t"), tabledata_format="binary")
    confirmed(tmp_path / "t", "votable", {"id": ["a", "bc"], "z": [[1, None], [3, 4]]})


@pytest.mark.parametrize("datatype", ["boolean", "bit"])
def test_a_votable_array_of_booleans_is_refused_where_it_is_read(tmp_path, datatype):
    def votable_with(name, size):
        fields = f'<FIELD name="x" datatype="int"/><FIELD name="{name}" datatype="{datatype}" arraysize="{size}"/>'
        rows = f"<DATA><TABLEDATA><TR><TD>5</TD><TD>{'1 ' * size}</TD></TR></TABLEDATA></DATA>"
        return text_file(tmp_path, f"<VOTABLE><RESOURCE><TABLE>{fields}{rows}</TABLE></RESOURCE></VOTABLE>")

    [refusal] = differences(votable_with("z", 2), "votable", {"x": ["5"], "z": [[1, 1]]})
    assert f"z is an array of {datatype}" in refusal
    assert differences(votable_with("z", 1), "votable", {"x": ["5"], "z": ["true"]}) == []
    assert differences(votable_with("z", 2), "votable", {"x": ["5"]}) == []
    assert differences(votable_with("secret", 2), "votable", {"x": ["5"], "secret": [""]}) == []


def test_a_flagged_text_in_binary2_is_null(tmp_path):
    table = Table({"id": MaskedColumn(["a", "bc"], mask=[True, False]), "note": [True, False]})
    votable.from_table(table).to_xml(str(tmp_path / "t"), tabledata_format="binary2")
    confirmed(tmp_path / "t", "votable", {"id": ["", "bc"], "note": ["true", "false"]})


def test_hdf5_groups_and_units(tmp_path):
    with h5py.File(path := tmp_path / "t", "w") as file:
        file["a/other"], file["b/id"], file["b/ra"], file["b/z"] = [1], ["p", "q"], [1.0, 2.0], np.eye(2)
        file["b/ra"].attrs["units"], file["c"] = "h", h5py.SoftLink("/b")
    copy = {"id": ["p", "q"], "ra": ["15", "30"], "z": [[1, 0], [0, 1]]}
    confirmed(path, "hdf5", copy, table=2, converted={"ra": "deg"})


@pytest.mark.parametrize("form", ["parquet", "arrow", "npz"])
def test_containers_widen_a_float32_and_apply_masks(tmp_path, form):
    columns = {"id": np.array([1.0, 2.0]), "x": np.float32([0.1, 3]), "x.mask": np.array([False, True])}
    with (path := tmp_path / "t").open("wb") as file:
        write = {"parquet": parquet.write_table, "arrow": feather.write_feather}.get(form)
        write(pa.table(columns), file) if write else np.savez(file, **columns)
    copy = {"id": ["1", "2"], "x": ["0.10000000149011612", ""]}
    confirmed(path, form, copy)
    assert differences(path, form, copy | {"x": ["0.1", ""]})


def test_ecsv_vectors(tmp_path):
    Table({"id": ["a", "b"], "z": [[1.5, np.nan], [3, 4]]}).write(path := tmp_path / "t.ecsv", delimiter=",")
    confirmed(path, "ecsv", {"id": ["a", "b"], "z": [[1.5, None], [3, 4]]}, header_line=8)


def test_a_sheet_among_several(tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("notes").append(["nothing here"])
    sheet = book.create_sheet("data")
    for row in ([], [None, "A title"], [None, "id", "x", "note"], [None, 12, 0.5, True], [], [None, 13, None, "a\nb"]):
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    confirmed(path, "workbook", {"id": ["12", "13"], "x": ["0.5", ""], "note": ["true", "a b"]}, table=2, header_line=3)


README = """Byte-by-byte Description of file: t.dat
--------------------------------------------------------------------------------
 Bytes Format Units  Label     Explanations
--------------------------------------------------------------------------------
 1- 1  A1     ---    id        Name
 3- 4  I2     h      RAh       Right ascension (J2000)
 6- 9  F4.1   min    RAm       Right ascension
11-11  A1     ---    DE-       Sign
12-13  I2     deg    DEd       Declination
15-16  I2     arcmin DEm       Declination
18-20  F3.1 [solMass] mass     ? Mass
--------------------------------------------------------------------------------
"""
DAT = "a 01 30.0 -00 30 2.0\nb 23 00.0 +10 15    \n"


@pytest.mark.parametrize("beside", [True, False])
def test_cds_tables(tmp_path, beside):
    text_file(tmp_path, README if beside else "", "ReadMe")
    path = text_file(tmp_path, DAT if beside else README + DAT, "t.dat")
    copy = {"id": ["a", "b"], "mass": ["100", ""], "RAdeg": ["22.5", "345"], "DEdeg": ["-0.5", "10.25"]}
    confirmed(path, "cds", copy, frozen=True, converted={"mass": "solMass"})


def test_sextractor(tmp_path):
    path = text_file(tmp_path, "#   1 id   Number\n#   2 x   Flux [count]\n1 2.50\n2 3e1\n")
    confirmed(path, "sextractor", {"id": ["1", "2"], "x": ["2.5", "30"]})


TWO_ROWS = {"id": ["a", "b"], "x": ["1.5", "2"]}


@pytest.mark.parametrize(
    ("text", "separator", "facts"),
    [
        (
            "\ufeffA title\r\rid;x;y\ra;1,5;caf\udce9\r;;\rb;2;\rTotal;3,5;\r",
            ";",
            {"header_line": 3, "decimal_comma": True},
        ),
        ("# about\n# id  x\n a\t1.5\n# a note\n b 2\n", " ", {"header_line": 2}),
        ('id\tx\n"1"\ta\t1.5\n"2"\tb\t2\n', "\t", {"header_line": 1, "row_names": True}),
        ("|id|x|\n|:-|-:|\n|a|1.5|\n|id|x|\n|b|2|\n", "|", {"header_line": 1}),
        ('id,x,y\n,km,\na,1.5,"one\n#two"\nb,2,\n', ",", {"header_line": 1, "units_line": 2}),
        ("#,id,x\n1,a,1.5,,\n2,b,2,,\n", ",", {"header_line": 1}),
        (
            "#Table\tone:\ny\tz\n1\t2\n#Table\tt_2:\n#Name: t/2\nid\tx\n \tmag\n--\t--\na\t1.5\nb\t2\n",
            "\t",
            {"header_line": 6, "units_line": 7, "table": 2},
        ),
    ],
)
def test_delimited_text(tmp_path, text, separator, facts):
    path = text_file(tmp_path, text)
    confirmed(path, "delimited", TWO_ROWS, separator=separator, **facts)
    for name, false in (("header_line", 9), ("units_line", 9), ("table", 1), ("rows", 3), ("equinox", "B1950")):
        assert name in differences(path, "delimited", TWO_ROWS, separator=separator, **facts | {name: false})[0]


@pytest.mark.parametrize(
    "text", ["id;x;y\na;1.5;0\n#c;3;4\nb;2;0\n", "id;x\na;1.5\nb;2;3\n", "id;x\na;1.5\nb;2\nc;1,5\nd;2,5\n"]
)
def test_ambiguous_text_has_no_true_copy(tmp_path, text):
    found = differences(text_file(tmp_path, text), "delimited", TWO_ROWS, separator=";", header_line=1)
    assert "does not give its copy" in found[-1]


def converted(folder, text, copy, **options):
    return differences(text_file(folder, text), "delimited", copy, separator=";", **{"header_line": 1} | options)


@pytest.mark.parametrize(
    ("unit", "cell", "degrees"),
    [("h", "1.5", 22.5), ("h:m:s", "01 30 00.0", 22.5), ("deg", "1h30m", 22.5), ("arcmin", "9D+1", 1.5)],
)
def test_units_of_an_ra(tmp_path, unit, cell, degrees):
    text = f"ra;dec\n{unit};deg\n{cell};\u221200:30:36\n"
    facts = {"units_line": 2, "converted": {"ra": None if unit == "deg" else "deg"}}
    assert converted(tmp_path, text, {"ra": [degrees], "dec": [-0.51]}, **facts) == []
    assert converted(tmp_path, text, {"ra": [degrees + 2e-9], "dec": [-0.51]}, **facts)
    assert converted(tmp_path, text, {"ra": [degrees], "dec": [0.51]}, **facts)


@pytest.mark.parametrize(("unit", "cell"), [("deg", "01:30:00"), ("hms", "1.5"), ("h", "1 61"), ("Jy", "1")])
def test_an_ra_that_cannot_be_converted(tmp_path, unit, cell):
    found = converted(tmp_path, f"ra;dec\n{unit};deg\n{cell};0\n", {"ra": ["1.5"], "dec": ["0"]}, units_line=2)
    assert "does not give its copy" in found[-1]


def test_a_missing_value_is_not_converted(tmp_path):
    facts = {"units_line": 2, "frozen": True, "converted": {"mass": "solMass"}}
    text = "id;mass\n;1000solMass\na;2\nb;-999\n"
    assert converted(tmp_path, text, {"id": ["a", "b"], "mass": ["2000", "-999"]}, **facts) == []
    assert converted(tmp_path, text, {"id": ["a", "b"], "mass": ["2000", "-999000"]}, **facts)


@pytest.mark.parametrize(
    ("above", "name", "keys"),
    [("#", "RA1950", {}), ("#Coosys\tFK4", "ra", {}), ("#frame: icrs", "ra", {"equinox": "B1950"})],
)
def test_an_old_equinox(tmp_path, above, name, keys):
    """The Galactic pole is defined at 12h49m +27.4 in B1950, and lies at 192.8595 +27.1283 in ICRS."""
    text, facts = f"{above}\n{name};dec\n192.25;27.4\n", {"header_line": 2, "equinox": "B1950", "keys": keys}
    assert converted(tmp_path, text, {name: ["192.25"], "dec": ["27.4"]}, **facts)
    assert converted(tmp_path, text, {name: ["192.85947995075"], "dec": ["27.12830313095"]}, **facts) == []


@pytest.mark.parametrize("above", ["#Coosys galactic", "#Coosys FK4 J2000", "#equinox = 2015.5"])
def test_a_frame_that_is_not_settled(tmp_path, above):
    assert "not settled" in converted(tmp_path, f"{above}\nra;dec\n1;2\n", {"ra": [1], "dec": [2]}, header_line=2)[0]


def test_columns_joined_from_a_flux_file(tmp_path):
    part = text_file(tmp_path, "designation;x\na;1\nb;2\nc;3\n")
    flux = text_file(tmp_path, "x;designation;y\n0;c;30\n0;d;40\n0; a ;10\n", "flux.txt")
    own, place = {"designation": ["a", "b", "c"], "x": ["1", "2", "3"]}, ["1"] * 3
    layout = CatalogueColumns({"designation": Column("text"), "x": Column(), "y": Column()})
    facts = {"separator": ";", "header_line": 1}
    records = (
        record_of(part, "delimited", own, **facts),
        record_of(flux, "delimited", {"designation": [], "y": []}, rows=2, **facts),
    )
    for joined, is_true in ((["10", "", "30"], True), (["30", "", "10"], False), (["10", "40", "30"], False)):
        copy = write_copy(tmp_path, own | {"(original line)": place, "y": joined, "(joined line)": place})
        site = Site(Findings(), Code.IMPORT)
        confirm_part(Pair(part, records[0], layout, V2, False, flux, records[1]), copy, lambda _: True, site)
        assert (not site.findings.kept) == is_true


def test_a_lack_of_memory_or_of_a_library_is_no_finding(tmp_path, monkeypatch):
    sample().write(path := tmp_path / "t", format="hdf5", path="t")
    with pytest.raises(TooLarge):
        differences(path, "hdf5", SAMPLE, has_room=lambda _: False)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError):
        differences(path, "hdf5", SAMPLE)
