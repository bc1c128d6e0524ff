"""The checker's own mathematics and reading, against answers worked out by other means."""

import io
import time

import numpy as np
import pytest

from viewrank_check.errors import InputError
from viewrank_check.findings import Code, Findings
from viewrank_check.reading.files import InputTable, gather, whole_rows
from viewrank_check.rebuild.sky import Targets
from viewrank_check.site import Site
from viewrank_check.spec.columns import CatalogueColumns, Column
from viewrank_check.spec.study import load_study

STUDY = load_study(None)
PROTOCOL = STUDY.protocol
ARCSEC = 1 / 3600


def test_matching_is_inclusive_and_crosses_zero_longitude_and_the_pole():
    targets = Targets(np.array([10 * ARCSEC, 0]), np.array([0, 90 - 5 * ARCSEC]), 30, PROTOCOL.sky)
    longitude = np.array([360 - 20 * ARCSEC, 360 - 20.01 * ARCSEC, 180, np.nan])
    pairs = targets.pairs(longitude, np.array([0, 0, 90 - 5 * ARCSEC, 0]))
    found = sorted(zip(*pairs, strict=True))
    assert found == [(0, 0, pytest.approx(30)), (2, 1, pytest.approx(10))]


def test_nan_never_passes_for_agreement():
    site = Site(Findings(), Code.SCORE)
    assert not site.agree("both", [np.nan], [np.nan], 1.0)
    assert not site.agree("one", [np.nan], [0.0], 1.0, nullable=True)
    assert not site.match("a number", float("nan"), 0.0, 1.0)
    assert not site.match("a Boolean", True, 1)
    assert len(site.findings.kept) == 4


@pytest.mark.parametrize(
    ("found", "designation", "words"),
    [("abc", "b", "missing"), ("abbcd", "d", "extra"), ("abbd", "c", "missing"), ("abcb", "b", "order")],
)
def test_the_first_odd_row_is_named(found, designation, words):
    site = Site(Findings(), Code.POPULATION)
    assert not site.same_rows(np.array(list(found), dtype=object), np.array(list("abbc"), dtype=object))
    [finding] = site.findings.kept
    assert finding.designation == designation
    assert words in finding.message


@pytest.mark.parametrize("size", range(1, 24))
def test_blocks_never_end_inside_quotes(size):
    rows = [b'a,"b\n""c""\nd"\n', b'5" disc,e\n', b'"",""""\n', b'"f""\n\n","\ng"\r\n', b'"h\n"i",j""\n', b"k,l"]
    expected = [b""]
    for row in rows:
        if len(expected[-1]) > size:
            expected.append(b"")
        expected[-1] += row
    assert list(whole_rows(io.BytesIO(b"".join(rows)), size)) == expected


@pytest.mark.sweep
@pytest.mark.parametrize("size", [1, 2**20])
def test_a_quote_that_is_never_closed_takes_linear_time(size):
    text = b'a,"b\n' + b'c,""d"",e\n' * 300_000
    started = time.process_time()
    assert list(whole_rows(io.BytesIO(text), size)) == [text]
    assert time.process_time() - started < 10  # scanning the cell again for each line would take hours


def read_numbers(path, *cells):
    path.write_text("\ufeff X ,other\n" + "".join(f"{cell},\n" for cell in cells))
    table = InputTable([path], CatalogueColumns({"x": Column()}, missing_values=[-999]), STUDY.columns)
    return gather(table.blocks(), lambda block: {"x": block.numbers("x")})["x"]


def test_cells(tmp_path):
    values = read_numbers(tmp_path / "a.csv", " 1.5 ", "+2e1", "N/A", "-999.0", "Infinity", "")
    np.testing.assert_array_equal(values, [1.5, 20, np.nan, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["1_0", "0x10", "-nan", "<3"])
def test_a_cell_that_is_no_number_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match="not a number"):
        read_numbers(tmp_path / "a.csv", cell)
