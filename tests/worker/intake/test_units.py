"""A stated unit is converted or refused, never ignored."""

from decimal import Decimal

import numpy as np
import pytest
from astropy.coordinates import Angle

from viewrank.io.notation import NO_CONVERSION, Notation, Unreadable, conversion
from viewrank.io.parts import Part
from viewrank.io.reader import Catalogue
from viewrank.spec import load_spec

CATALOGUES = load_spec().columns.catalogues


def one_column(catalogue, column, unit, *cells):
    """A table in VizieR's form, whose other columns hold ones."""
    layout = CATALOGUES[catalogue].columns
    stated = [unit if name == column else own.unit or "" for name, own in layout.items()]
    rows = [[cell if name == column else "1" for name in layout] for cell in cells]
    return "".join("\t".join(row) + "\n" for row in [list(layout), stated, ["---"] * len(layout), *rows])


@pytest.mark.parametrize(
    ("stated", "needed"),
    [
        *sorted({(own.unit, own.unit) for table in CATALOGUES.values() for own in table.columns.values() if own.unit}),
        *[("K.km/s", "K km / s"), ("K km s-1", "K km / s"), ("km.s**-1", "km / s"), ("g/cm^2", "g / cm2")],
        *[("mjdate", "d"), ("Msun", "solMass"), ("M_sun", "solMass"), ("DEGREES", "deg"), ("---", None)],
    ],
)
def test_other_spellings_change_nothing(stated, needed):
    assert conversion(stated, needed) == NO_CONVERSION


@pytest.mark.parametrize(
    ("column", "unit", "cell", "expected"),
    [
        ("dist", "pc", "4000", 4.0),
        ("dist", "pc", "4000.001", 4.000001),
        ("dist", "pc", "-999", -999.0),
        ("dist", "10pc", "123", 1.23),
        ("f160", "mJy", "16079", 16.079),
        ("f160", "MJy", "2", 2e6),
        ("f160", "10-3Jy", "1500", 1.5),
        ("mass", "[Msun]", "2", 100.0),
        ("mass", "dex(solMass)", "-1", 0.1),
        ("mass", "[Msun]", "-999.0", -999.0),
        ("ra", '"h:m:s"', "01 30 00.0", 22.5),
        ("dec", '"d:m:s"', "-00:30:00", -0.5),
        ("ra", "hourangle", "1.5", 22.5),
    ],
)
def test_conversions_are_exact(bench, column, unit, cell, expected):
    value, *missing = bench.read("higal.tsv", one_column("higal", column, unit, cell, "", "null"))[column]
    assert (float(value), missing) == (expected, ["", "null"])
    assert [own.name for own in bench.file.columns if own.converted_to] == [column]


@pytest.mark.parametrize(
    ("catalogue", "column", "unit"),
    [
        ("higal", "f160", "Jy/beam"),
        ("higal", "f160", "ct"),
        ("higal", "diam", "arcsec"),
        ("higal", "temp", "deg_C"),
        ("higal", "dist", "furlongs"),
        ("malt90", "IIHCOP", "K"),
        ("allwise", "w1mpro", "mJy"),
        ("allwise", "w1mpro", "mag(AB)"),
        ("neowise", "w2snr", "dB"),
    ],
)
def test_a_unit_of_another_kind_is_refused(bench, catalogue, column, unit):
    message = bench.refusal(f"{catalogue}.tsv", one_column(catalogue, column, unit, "1"))
    assert f"column `{column}`: its unit {unit!r} cannot be converted" in message


def test_a_fill_value_is_no_magnitude(bench):
    bench.read("allwise.tsv", one_column("allwise", "w1mpro", "mag", "-999", "-99.9", "9.5"))
    (rows,) = Catalogue([Part(bench.copy / "allwise.csv")], CATALOGUES["allwise"], bench.spec.columns).stream()
    assert np.array_equal(rows.numbers("w1mpro"), [np.nan, np.nan, 9.5], equal_nan=True)


def test_a_linear_value_stated_as_a_logarithm_is_refused_when_it_overflows(bench):
    assert "line 4, column `mass`: '500' is too large" in bench.refusal(
        "higal.tsv", one_column("higal", "mass", "[Msun]", "500")
    )


def test_brackets_that_may_or_may_not_mean_a_logarithm_are_refused(bench):
    text = "name,ra,dec,flux,seen\n,,,[Jy],\na,1,2,3,true\n"
    assert "may mean Jy or its logarithm" in bench.refusal("table.csv", text)


def test_a_users_feature_keeps_its_unit_which_its_parts_must_share(bench):
    def part(unit):
        return f"name,ra,dec,flux,seen\n,deg,deg,{unit},\na,1,2,3,true\n"

    assert bench.read("table/a.csv", part("[Lsun]"), **{"table/b.csv": part("[Lsun]")})["flux"] == ["3"]
    assert [own.unit for own in bench.file.columns] == [None, "deg", "deg", "[Lsun]", None]
    assert "`flux` is in [Lsun], a logarithm" in next(bench.record.notices())
    assert "Give every part the same unit" in bench.refusal("table/a.csv", part("Jy"), **{"table/b.csv": part("mJy")})


@pytest.mark.parametrize("cell", ["17h57m32.98s", "-30d43m09.82s", "-00d00m01s", "+49d27.5m", "23h59m59.99s"])
def test_angles_that_name_their_units_agree_with_astropy(cell):
    assert float(Notation(axis="ra").plain(cell)) == pytest.approx(Angle(cell).degree, abs=1e-12)


def test_angles_in_doubt_are_refused():
    hours = Notation(conversion("h:m:s", "deg"), axis="ra")
    assert Decimal(hours.plain("00:00:60.0")) == Decimal("0.25")
    for notation, cell, cause in (
        (Notation(axis="ra"), "12:30:00", "hours or degrees"),
        (hours, "00:00:60.1", "more than 60"),
        (hours, "12.5", "is a decimal"),
    ):
        with pytest.raises(Unreadable, match=cause):
            notation.plain(cell)
