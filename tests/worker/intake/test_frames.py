"""Coordinates reach a study in ICRS degrees, or not at all (F6, F19, F20)."""

import math

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

SKY = {"ra": "ra", "dec": "dec"}
# The Galactic north pole: defined in B1950 (Blaauw et al. 1960), and in J2000 as Reid & Brunthaler (2004) give it.
B1950, J2000 = {"ra": [192.25], "dec": [27.4]}, {"ra": [192.85948], "dec": [27.12825]}
ROW = "192.25,27.4\n"


def near(position):
    return {name: pytest.approx(values, abs=1e-4) for name, values in position.items()}


def votable(systems, ref=""):
    fields = "".join(f'<FIELD name="{name}" datatype="double" {ref}/>' for name in SKY)
    rows = "<DATA><TABLEDATA><TR><TD>192.25</TD><TD>27.4</TD></TR></TABLEDATA></DATA>"
    return f"<VOTABLE><RESOURCE>{systems}<TABLE>{fields}{rows}</TABLE></RESOURCE></VOTABLE>"


def with_header(**keywords):
    return lambda path: Table(B1950, meta=keywords).write(path, format="fits")


def in_parquet(path):
    parquet.write_table(pa.table(B1950, metadata={"IVOA.VOTable-Parquet.content": votable(OLD)}), path)


OLD, NEW = '<COOSYS ID="B" system="eq_FK4" equinox="B1950"/>', '<COOSYS ID="I" system="ICRS" epoch="J2016"/>'
STATED = {
    "referred.vot": votable(NEW + OLD, 'ref="B"'),
    "alone.vot": votable('<COOSYS ID="B" system="eq_FK4"/>'),
    "radesys.fits": with_header(RADESYS="FK4"),
    "equinox.fits": with_header(EQUINOX=1950.0),
    "t.tbl": "\\EQUINOX = 'B1950'\n|ra    |dec |\n 192.25 27.4 \n",
    "vizier.tsv": "#Coosys\tB1950:\teq_FK4 B1950\nra,dec\n" + ROW,
    "comment.csv": "# Equinox: 1950\nra,dec\n" + ROW,
    "t.parquet": in_parquet,
}


@pytest.mark.parametrize("name", STATED)
def test_a_stated_equinox_is_converted_unless_the_spec_overrules_it(shelf, name):
    assert shelf.read(name, STATED[name], SKY) == near(J2000)
    assert "converted from equinox B1950 to ICRS" in list(shelf.record.notices())[-1]
    assert shelf.read(name, None, SKY, equinox="J2000") == B1950


def test_an_equinox_in_the_name_the_spec_or_astropys_metadata(shelf):
    named = shelf.read("t.csv", "RAB1950,DEB1950\n" + ROW, {"RAB1950": "ra", "DEB1950": "dec"})
    assert dict(zip(SKY, named.values(), strict=True)) == near(J2000)
    read = shelf.read("t.csv", "ra,dec\n12:49:00,+27:24:00\n,\n1,\n", SKY, equinox="B1950", ra_unit="hourangle")
    assert {name: cells[:1] for name, cells in read.items()} == near(J2000)
    table = Table({"c": SkyCoord(**B1950, unit="deg", frame="fk4")})
    assert shelf.read("t.ecsv", table.write, {"c.ra": "ra", "c.dec": "dec"})["c.ra"] == near(J2000)["ra"]


@pytest.mark.parametrize(
    "content", [votable(NEW + OLD, 'ref="I"'), votable(""), with_header(RADESYS="FK5", EQUINOX=2000.0)]
)
def test_modern_positions_are_left_exactly(shelf, content):
    assert shelf.read("t", content, SKY) == B1950


@pytest.mark.parametrize(
    "content",
    [votable(NEW + OLD), votable('<COOSYS ID="G" system="galactic"/>', 'ref="G"'), with_header(EQUINOX=1987.5)],
)
def test_a_frame_in_doubt_is_refused_with_the_line_that_settles_it(shelf, content):
    assert 'under [table], as `equinox = "ICRS"`' in shelf.refusal("t", content, SKY)


def field(largest, rows=20):
    return "ra,dec\n" + "1.5,0.5\n" * (rows - 1) + f"{largest},0.5\n"


@pytest.mark.parametrize("copy", [False, True])
def test_what_may_be_hours_or_radians_is_refused_until_the_spec_says(shelf, copy):
    assert 'under [join.x]: `ra_unit = "deg"`' in shelf.refusal("t.csv", field(24), SKY, copy=copy, section="[join.x]")
    for unit, ra, dec in (("deg", 1.5, 0.5), ("hourangle", 22.5, 0.5), ("rad", math.degrees(1.5), math.degrees(0.5))):
        read = shelf.read("t.csv", None, SKY, copy=copy, ra_unit=unit)
        assert (read["ra"][0], read["dec"][0]) == pytest.approx((ra, dec), rel=1e-14)
    assert shelf.read("t.csv", field(24.001), SKY, copy=copy)["ra"][0] == 1.5
    assert shelf.read("t.csv", field(24, rows=19), SKY, copy=copy)["ra"][0] == 1.5
    assert "ra_unit" in shelf.refusal("t.csv", field(-3.14), SKY, copy=copy)
    assert "longitude_unit" in shelf.refusal("t.csv", field(6.3), {"ra": "glon"}, copy=copy)
    assert shelf.read("t.csv", field(6.31), {"ra": "glon"}, copy=copy)["ra"][0] == 1.5


@pytest.mark.parametrize("name", ["t.parquet", "t.fits"])
def test_a_unit_in_the_file_settles_it_too(shelf, name):
    for unit, expected in (("deg", 1.5), ("h", 22.5)):
        table = Table({"ra": [1.5] * 20, "dec": [0.5] * 20}, units={"ra": unit})
        assert shelf.read(name, table.write, SKY)["ra"][0] == expected
