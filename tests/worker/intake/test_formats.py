"""The formats that describe themselves: IPAC, VOTable, FITS, ECSV and Parquet."""

import base64
import gzip
import io
import re
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from viewrank.io.conversion import PREVIEW_ROWS, preview_table

IPAC = """\\RowsRetrieved = 2
\\ a comment
|name|ra    |dec   |flux  |seen |
|char|double|double|double|char |
|    |deg   |deg   |Jy    |     |
|null|null  |null  |-9    |null |
 é     10.50  -1.25  11.10 true  
 b     200.0    2.5     -9 null  
"""  # noqa: W291
VOTABLE = """<?xml version="1.0"?>
<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE><TABLE name="t">
<FIELD name="name" datatype="char" arraysize="*"/><FIELD name="ra" datatype="double" unit="deg"/>
<FIELD name="dec" datatype="double"/><FIELD name="flux" datatype="float"><VALUES null="-9"/></FIELD>
<FIELD name="seen" datatype="boolean"/><DATA><TABLEDATA>
<TR><TD>&#233;</TD><TD>10.50</TD><TD> -1.25 </TD><TD>11.10</TD><TD>T</TD></TR>
<TR><TD>b</TD><TD>200.0</TD><TD>2.5</TD><TD>-9</TD><TD/></TR>
</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>
"""
WRITERS = {
    "ipac": {"format": "ascii.ipac"},
    "ecsv": {"format": "ascii.ecsv"},
    "ecsv with commas and masks": {"format": "ascii.ecsv", "delimiter": ",", "serialize_method": "data_mask"},
    "votable": {"format": "votable"},
    "votable binary": {"format": "votable", "tabledata_format": "binary"},
    "votable binary2": {"format": "votable", "tabledata_format": "binary2"},
    "fits": {"format": "fits"},
    "fits with masks": {"format": "fits", "serialize_method": "data_mask"},
}


def sources():
    return Table(
        {
            "unused": [1, 2],
            "seen": [True, False],
            "name": ["a b", "0000"],
            "ra": MaskedColumn([3600.0, 90.0], unit="arcsec"),
            "dec": MaskedColumn([7, 8], mask=[False, True], unit="deg"),
            "flux": MaskedColumn(np.float32([0.1, 5]), mask=[False, True]),
        }
    )


@pytest.fixture
def written(tmp_path):
    def content(table, **options):
        table.write(tmp_path / "written", overwrite=True, **options)
        return (tmp_path / "written").read_bytes()

    return content


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["as it is", "gzipped"])
@pytest.mark.parametrize("writer", WRITERS)
def test_units_masks_and_float32_whatever_the_name(bench, written, writer, pack):
    table = sources()
    if writer == "votable binary":  # which has no mask for integers
        table["dec"] = table["dec"].astype(float)
    columns = bench.read("table.csv", pack(written(table, **WRITERS[writer])))
    assert bench.file.format == writer.split()[0]
    assert (columns["name"], columns["flux"]) == (["a b", "0000"], ["0.1", ""])
    assert (columns["dec"][1], float(columns["dec"][0])) == ("", 7)
    assert list(map(float, columns["ra"])) == pytest.approx([1, 0.025], rel=1e-15)
    assert [cell.lower() for cell in columns["seen"]] == ["true", "false"]


@pytest.mark.parametrize("writer", ["ecsv", "votable", "votable binary2", "fits"])
def test_a_table_without_rows(bench, written, writer):
    assert bench.read("table.dat", written(sources()[:0], **WRITERS[writer]))["name"] == []


@pytest.mark.parametrize("text", [IPAC, IPAC.replace("\n", "\r\n"), IPAC.replace("  \n", "\n"), VOTABLE])
def test_text_formats_keep_cell_text_and_honour_their_own_nulls(bench, text):
    assert bench.read("table.dat", text) == {
        "name": ["é", "b"],
        "ra": ["10.50", "200.0"],
        "dec": ["-1.25", "2.5"],
        "flux": ["11.10", ""],
        "seen": ["true", ""],
    }


STATUS = '<INFO name="QUERY_STATUS" value="{}">No such column</INFO></RESOURCE>'
TABLE = VOTABLE[VOTABLE.index("<TABLE ") : VOTABLE.index("</RESOURCE>")]
REFUSED = {
    "IPAC cut in a row": (IPAC[:-6], "line 8: the last row is short"),
    "IPAC cut at a line end": (IPAC[: IPAC.index(" b  ")], "has 1 rows, but its header says RowsRetrieved = 2"),
    "IPAC cut in its header": (IPAC[:70], "header rows"),
    "IPAC sign under a bar": (IPAC.replace("  -1.25", "-1.2500"), "line 7, column `ra`: text lies under a bar"),
    "two IPAC tables": (IPAC + IPAC, "more than one table (another header is on line 11)"),
    "VOTable cut": (VOTABLE[:-60], "cut off"),
    "VOTable short row": (VOTABLE.replace("<TD/>", ""), "row 2: 4 cells"),
    "overflow after the rows": (VOTABLE.replace("</RESOURCE>", STATUS.format("OVERFLOW")), "cut this table short"),
    "failed query": (VOTABLE.replace(TABLE + "</RESOURCE>", STATUS.format("ERROR")), "'No such column'"),
    "two VOTables": (
        VOTABLE.replace(TABLE, TABLE * 2),
        "more than one table (1 t, 2 t; 2 have all the columns). Choose one under [table]",
    ),
    "rows elsewhere": (
        VOTABLE[: VOTABLE.index("<TABLEDATA>")]
        + '<BINARY><STREAM href="rows.bin"/></BINARY></DATA></TABLE></RESOURCE></VOTABLE>',
        "kept elsewhere",
    ),
    "ECSV header": ("# %ECSV 1.0\n# ---\n# datatype:\n# - {name: a, datatype: int64}\nb\n1\n", "not the columns"),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals(bench, text, cause):
    assert cause in bench.refusal("table.dat", text)


def binary2(stream):
    rows = f'<BINARY2><STREAM encoding="base64">{base64.encodebytes(stream).decode()}</STREAM></BINARY2>'
    return re.sub("<TABLEDATA>.*</TABLEDATA>", rows, VOTABLE, flags=re.DOTALL)


def test_binary_rows_of_varying_length_across_blocks(bench):
    names = [f"s{row}" * (row % 4) for row in range(20_000)]
    stream = b"".join(
        struct.pack(
            f">BI{len(name)}sddfc", 0x20 * (row % 2), len(name), name.encode(), row, 2, [0.1, -9][row % 2], b"F"
        )
        for row, name in enumerate(names)
    )
    columns = bench.read("table.vot", binary2(stream))
    assert (columns["name"], columns["ra"]) == (names, list(map(str, range(len(names)))))
    assert {*zip(columns["dec"], columns["flux"], columns["seen"], strict=True)} == {
        ("2", "0.1", "false"),
        ("", "", "false"),
    }
    assert "its stream ends within row 20,000" in bench.refusal("table.vot", binary2(stream[:-1]))


@pytest.mark.parametrize("writer", ["votable", "votable binary2", "fits", "ecsv"])
def test_unused_arrays_are_passed_over(bench, written, writer):
    table = sources()
    table.add_columns([np.ones((2, 3)), np.ones((2, 9), bool), np.int16([1, 2])], [0, 0, 0], ["cube", "bits", "small"])
    assert bench.read("table.dat", written(table, **WRITERS[writer]))["name"] == ["a b", "0000"]


def as_fits(*hdus):
    buffer = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(buffer)
    return buffer.getvalue()


def test_fits_must_hold_one_whole_table(bench):
    one = as_fits(fits.table_to_hdu(sources()[[0] * 500]))
    assert "has no table" in bench.refusal("table.fits", as_fits())
    assert "more than one" in bench.refusal("table.fits", as_fits(*(fits.table_to_hdu(sources()) for _ in "ab")))
    for cut in (one[:-5000], one[:3000], one[:100], gzip.compress(one)[:-40]):
        assert "cut off" in bench.refusal("table.fits", cut)


def test_a_blank_in_an_ascii_fits_table_is_not_zero(bench):
    formats = {"name": "A4", "seen": "A4", "ra": "D12.4", "dec": "F6.2", "flux": "I4"}
    columns = [fits.Column(name, form, array=["x", "y"] if "A" in form else [77, 1]) for name, form in formats.items()]
    read = bench.read("table.fit", as_fits(fits.TableHDU.from_columns(columns)).replace(b"77.00  77", b"77.00    "))
    assert (read["flux"], read["dec"], float(read["ra"][0])) == (["", "1"], ["77.00", "1.00"], 77)


def test_parquet_is_plain_unless_its_metadata_says_otherwise(bench, written):
    table = sources().filled()
    assert not bench.is_plain("table.parquet", arcseconds := written(table, format="parquet"))
    assert float(bench.read("table.parquet", arcseconds)["ra"][0]) == pytest.approx(1)
    table["ra"].unit = "deg"
    assert bench.is_plain("table.parquet", written(table, format="parquet"))
    table["flux"] = sources()["flux"]
    assert not bench.is_plain("table.parquet", masked := written(table, format="parquet"))
    assert bench.read("table.parquet", masked)["flux"] == [repr(float(np.float32(0.1))), ""]  # widened, as in I5


def test_a_unit_in_a_parquet_field_is_honoured(bench):
    fields = [pa.field(name, pa.int64(), metadata={"unit": "m"}) for name in ("name", "ra", "dec", "flux", "seen")]
    parquet.write_table(pa.schema(fields).empty_table(), buffer := io.BytesIO())
    assert not bench.is_plain("table.parquet", buffer.getvalue())
    assert "'m' cannot be converted to deg" in bench.refusal("table.parquet", buffer.getvalue())


def test_a_unit_in_the_votable_within_parquet_is_honoured(bench):
    table = pa.table(dict.fromkeys(("name", "ra", "dec", "flux", "seen"), (2,)))
    metadata = {"IVOA.VOTable-Parquet.content": VOTABLE.replace('unit="deg"', 'unit="hourangle"')}
    parquet.write_table(table.replace_schema_metadata(metadata), buffer := io.BytesIO())
    assert bench.read("table.parquet", buffer.getvalue())["ra"] == ["30"]


@pytest.mark.parametrize("options", [*WRITERS.values(), {"format": "parquet"}, {"format": "ascii.tab"}], ids=str)
def test_a_preview_is_the_first_rows_as_text(tmp_path, options):
    sources()[[0] * (PREVIEW_ROWS + 1)].write(tmp_path / "sources", **options)
    preview = preview_table(tmp_path / "sources")
    assert (preview.column_names, preview.num_rows) == (sources().colnames, PREVIEW_ROWS)
    assert set(preview.schema.types) == {pa.string()}
    assert preview["name"][0].as_py() == "a b"


def test_a_preview_finds_the_header_without_knowing_its_names(tmp_path):
    (tmp_path / "t.csv").write_text("Survey;2024;\n\nid;RA;mass\n;h:m:s;Msun\nx, y;01:00:00;1,5\nz;02:00:00;\n")
    preview = preview_table(tmp_path / "t.csv")
    assert preview.to_pydict() == {"id": ["x, y", "z"], "RA": ["15.0", "30.0"], "mass": ["1.5", None]}
    assert preview.schema.field("mass").metadata == {b"unit": b"Msun"}
