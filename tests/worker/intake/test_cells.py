"""One value gives one result, whatever its spelling, width or container (F7 to F12)."""

import itertools
import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from astropy.table import Table

from viewrank.io.notation import OLD_EQUINOXES, SPELLINGS
from viewrank.io.parts import IGNORED_NAMES
from viewrank.spec import load_spec

COLUMNS = load_spec().columns
X, KEY = {"x": "number"}, {"x": "key"}
in_place_and_copied = pytest.mark.parametrize("copy", [False, True], ids=["in place", "copied"])


def stored(**columns):
    return lambda path: parquet.write_table(pa.table(columns), path)


def written(*cells):
    return "n,x\n" + "".join(f"1,{cell}\n" for cell in cells)


def test_the_readers_constants_are_the_specs():
    assert (COLUMNS.unit_spellings, COLUMNS.old_equinoxes) == (SPELLINGS, OLD_EQUINOXES)
    assert COLUMNS.ignored_names == IGNORED_NAMES.pattern


@in_place_and_copied
def test_every_spelling_of_a_missing_number(shelf, copy):
    spellings = [
        "",
        "-nan",
        "NaN",
        "-nan(ind)",
        "NULL",
        "#N/A",
        "<NA>",
        r"\N",
        "-",
        "None",
        "?",
        "\u2014",
        "-inf",
        "1e999",
    ]
    assert shelf.read("t.csv", written(1, *spellings), X, copy=copy)["x"] == [1] + [None] * len(spellings)


def test_a_placeholder_stays_text_since_it_may_be_a_label(shelf):
    cells = written("+", "-", "none", "NA")
    assert shelf.read("t.csv", cells, {"x": "text"})["x"] == ["+", "-", "none", None]
    assert shelf.read("t.csv", cells, KEY)["x"] == ["+", None, None, None]


def test_arrow_takes_for_a_number_exactly_what_the_spec_does():
    number = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan(\([0-9a-z_]*\))?)", re.I)
    pieces = ["+", "-", "1", ".", "E", "0x", "inf", "inity", "NaN", "(", ")", "_", "d", "f"]
    for cell in map("".join, itertools.chain(*(itertools.product(pieces, repeat=count) for count in (1, 2, 3)))):
        try:
            value = pa.array([cell]).cast(pa.float64())[0].as_py()
        except pa.ArrowInvalid:
            assert not number.fullmatch(cell), cell
        else:
            assert number.fullmatch(cell), cell
            assert math.isnan(value) or value == float(cell)


@pytest.mark.parametrize("fill", [-99.9, 1e20, -9.99999e8, 99.999])
def test_a_missing_value_is_found_at_every_width(shelf, fill):
    single = np.float32([fill, np.nextafter(np.float32(fill), np.float32(0))])
    files = {
        "a.parquet": stored(x=single),
        "b.parquet": stored(x=single.astype(float)),
        "c.csv": written(*map(float, single)),
        "d.csv": written(*single),
        "e.fits": Table({"x": single}).write,
        "f.npz": lambda path: np.savez(path, x=single),
    }
    for name, content in files.items():
        assert shelf.read(name, content, X, [fill])["x"] == [None, pytest.approx(single[1], rel=1e-7)], name


def test_a_missing_value_too_small_or_large_for_a_float32_hides_nothing_else(shelf):
    assert shelf.read("t.csv", written(0, 1e-60, 1e60, 3e38), X, [1e-60, 1e60])["x"] == [0, None, None, 3e38]


@in_place_and_copied
def test_every_parquet_type_of_number(shelf, copy):
    text = pa.array([" 1", None])
    kinds = [pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.bool_(), pa.decimal128(5, 2)]
    arrays = [pa.array([1, None], pa.int8()).cast(kind) for kind in kinds]
    arrays += [text, text.dictionary_encode(), *map(text.cast, (pa.string_view(), pa.large_string(), pa.binary_view()))]
    columns = {f"x{at}": cells for at, cells in enumerate(arrays)}
    assert shelf.read("t.parquet", stored(**columns), {"x*": "number"}, copy=copy)["x*"] == [[1] * 11, [None] * 11]


def test_booleans_and_other_notations_are_numbers(shelf):
    assert shelf.read("t.csv", written("TRUE", "false", "1.5D+02", "\u22122"), X)["x"] == [1, 0, 150, -2]


def test_rows_can_be_picked_from_a_string_view(shelf):
    catalogue = shelf.open("t.parquet", stored(x=pa.array(["a", "b", "c"], pa.string_view())), {"x": "text"})
    assert catalogue.gather(np.array([3, 1])).text("x") == ["c", "a"]


@in_place_and_copied
def test_a_key_has_one_spelling(shelf, copy):
    same = ["931684428", " 931684428.0", "9.31684428e8", "9.31684428E+08"]
    own = ["1010160021503749377", "007", "+7", "1E5", "12.50", "1.25e+01"]
    found = shelf.read("t.csv", written(*same, "1e+05", *own), KEY, copy=copy)["x"]
    assert found == ["931684428"] * len(same) + ["100000", *own]
    for cells in (pa.array([931684428_00, None]), pa.array([931684428e2, math.nan]), [Decimal("93168442800.00"), None]):
        assert shelf.read("t.parquet", stored(x=cells), KEY, copy=copy)["x"] == ["93168442800", None]


@in_place_and_copied
@pytest.mark.parametrize(("kind", "bits"), [(np.float32, 24), (np.float64, 53)])
def test_a_float_is_a_key_only_while_it_has_every_digit(shelf, copy, kind, bits):
    assert shelf.read("t.parquet", stored(x=kind([2**bits - 1])), KEY, copy=copy)["x"] == [str(2**bits - 1)]
    assert "may have lost digits" in shelf.refusal("t.parquet", stored(x=kind([2**bits])), KEY, copy=copy)


@pytest.mark.parametrize("cell", ["9.31684E+11", "1.0101600215037494e+18", "9007199254740992.0"])
def test_a_key_that_a_spreadsheet_has_rounded_is_refused(shelf, cell):
    assert f"data row 2, column `x`: {cell!r} is a float that may have lost" in shelf.refusal(
        "t.csv", written(1, cell), KEY
    )


@in_place_and_copied
def test_exact_case_wins(shelf, copy):
    assert shelf.read("t.csv", "b,B,C\n1,2,3\n", dict.fromkeys("Bbc", "number"), copy=copy) == {
        "B": [2],
        "b": [1],
        "c": [3],
    }
    assert "more than one column is named" in shelf.refusal("t.csv", "Ab,aB\n1,2\n", {"ab": "number"}, copy=copy)


@in_place_and_copied
def test_a_pattern_follows_the_first_part_and_yields_to_a_real_name(shelf, copy):
    shelf.save("t/a.csv", "z_2,M*,Z_1,Mass\n1,2,3,4\n")
    shelf.save("t/b.csv", "Z_1,z_2,M*,Mass\n7,5,6,8\n")
    wanted = {"z_*": "number", "M*": "number"}
    assert shelf.read("t", None, wanted, copy=copy) == {"z_*": [[1, 3], [5, 7]], "M*": [2, 6]}
    assert shelf.open("t", None, wanted, copy=copy).titles("z_*") == ["z_2", "Z_1"]
    shelf.save("t/c.csv", "Z_1,z_2,z_3,M*\n1,1,1,1\n")
    assert "c.csv: `z_*` finds other columns here" in shelf.refusal("t", None, wanted, copy=copy)


IPAC = b"|x|note|\n|i|c   |\n 1 caf\xe9 \n"


@in_place_and_copied
@pytest.mark.parametrize("content", [b"x,note,\xb5\n1,caf\xe9,\n", b"x;note\n1;caf\xe9\n", IPAC])
def test_bytes_matter_only_in_a_column_that_is_used(shelf, content, copy):
    assert shelf.read("t.csv", content, X | {"note": "unread"}, copy=copy)["x"] == [1]
    assert "UTF-8" in shelf.refusal("t.csv", content, X | {"note": "text"}, copy=copy)


@pytest.mark.parametrize("name", ["SIM-0000", "SIM0007", "SIM264.9119+0.1916", "SIM0.0100-0.2000"])
def test_only_our_own_forms_of_id_are_simulated(name):
    real = ["SIMP J0136+0933", "SIMP0136", "SIM 147", "SIM147", "SIMBAD-1234", "sim-0001", "X SIM-0000"]
    assert not COLUMNS.is_simulated(real)
    assert COLUMNS.is_simulated([*real, name])
