"""Files as the archives sent them. Astropy's own readers give the second opinion."""

import csv

import numpy as np
import pytest
from astropy.io import ascii, fits
from astropy.table import Table

from support import read_frame, run, shared
from viewrank.io.conversion import preview_table


def real(name):
    return shared(f"real/files/{name}")


def numbers(cells):
    return np.array([np.nan if cell in (None, "", "null") else float(cell) for cell in cells])


def assert_same(columns, table):
    for name, cells in columns.items():
        expected = np.ma.array(table[name])[: len(cells)]
        if expected.dtype.kind in "SU":
            assert [cell or "" for cell in cells] == [cell.strip() for cell in expected.astype(str).filled("")]
        else:
            precision = np.float32 if expected.dtype.itemsize == 4 else float
            np.testing.assert_array_equal(numbers(cells).astype(precision), expected.astype(precision).filled(np.nan))


@pytest.mark.parametrize(
    ("name", "catalogue", "rows"),
    [
        ("neowise_23_targets.tbl", "neowise", 4016),
        ("neowise_one_star.tbl", "neowise", 148),
        ("allwise_one_source.dat", "allwise", 1),
    ],
)
def test_ipac_tables(bench, name, catalogue, rows):
    columns = bench.read(name, real(name).read_bytes())
    assert (bench.file.copy, bench.file.rows) == (f"{catalogue}.csv", rows)
    assert_same(columns, ascii.read(real(name), format="ipac"))


def test_an_ipac_table_and_its_csv_twin_are_the_same(bench):
    tbl, twin = real("neowise_one_star.tbl").read_bytes(), real("neowise_one_star.csv").read_bytes()
    assert bench.is_plain("neowise.csv", twin)
    assert bench.read("neowise.tbl", tbl) == bench.read("neowise.csv", twin)


@pytest.mark.parametrize(
    ("name", "given_as", "cause"),
    [
        ("allwise_23_targets_no_ext_flg.tbl", "allwise.tbl", "missing column `ext_flg` or `ex`."),
        ("allwise_vizier_names_no_snr.csv", "allwise.csv", "`w1snr` or `snr1`, `w2snr` or `snr2`, `w3snr` or `snr3`"),
        ("vizier_pipe_two_tables.tsv", "malt90.tsv", "more than one table (1 VII/192/arpord, 2 VII/192/arplist; none"),
        ("vizier_tab.tsv", "malt90.tsv", "missing columns `GLON`"),
        ("vizier_table.fit", "malt90.fit", "missing columns `NGHCOP`"),
        ("atlasgal_clumps.vot", "higal.vot", "missing columns `designation`, `glon`"),
    ],
)
def test_true_causes(bench, name, given_as, cause):
    assert cause in bench.refusal(given_as, real(name).read_bytes())


def test_the_older_all_sky_catalogue_is_refused(bench):
    text = real("allwise_one_source.dat").read_text()
    older = text.replace("AllWISE Source Catalog (allwise_", "WISE All-Sky Source Catalog (wise_allsky_4band_")
    assert "the older WISE All-Sky release" in bench.refusal("allwise.tbl", older)


def test_viziers_votable():
    path = real("atlasgal_clumps.vot")
    assert_same(preview_table(path).to_pydict(), Table.read(path, format="votable"))


def test_viziers_tab_separated_text():
    lines = [line for line in real("vizier_tab.tsv").read_text().splitlines() if line and line[0] != "#"]
    preview = preview_table(real("vizier_tab.tsv"))
    assert preview.num_rows == len(lines) - 3
    assert_same(preview.to_pydict(), ascii.read([lines[0], *lines[3:]], format="tab"))


def test_the_second_of_viziers_two_tables(shelf):
    content = real("vizier_pipe_two_tables.tsv").read_bytes()
    lines = [line for line in content.decode().partition("arplist:")[2].splitlines() if line and line[0] != "#"]
    read = shelf.read("t.tsv", content, {"Arp": "number"}, table_name="VII/192/arplist")
    assert read["Arp"] == ascii.read([lines[0], *lines[3:]], delimiter="|")["Arp"].tolist()


def test_viziers_fits_table():
    columns = preview_table(real("vizier_table.fit")).to_pydict()
    assert float(columns.pop("RAJ2000")[0]) == pytest.approx(15 * (24 / 60 + 5.2 / 3600))
    assert float(columns.pop("DEJ2000")[0]) == pytest.approx(-(72 + 4 / 60 + 51 / 3600))
    assert len(columns["ID"]) == fits.getval(real("vizier_table.fit"), "NAXIS2", 1)
    assert_same(columns, Table.read(real("vizier_table.fit"), unit_parse_strict="silent"))


def survey_around(bench, positions, neowise):
    """A clump and a clean AllWISE source at each position, with this NEOWISE file."""
    layouts = bench.spec.columns.catalogues
    higal, allwise = ([",".join(layouts[name].columns)] for name in ("higal", "allwise"))
    for number, (name, ra, dec) in enumerate(positions):
        higal.append(f"{name},{15 * number},0,{ra},{dec}" + ",1" * 12)
        allwise.append(f"{name},{ra},{dec}" + ",10" * 8 + ",0000,0")
    files = {"higal.csv": "\n".join(higal), "allwise.csv": "\n".join(allwise)}
    return bench.data(files | {f"neowise{neowise.suffix}": neowise.read_bytes()})


@pytest.mark.sweep
def test_the_23_light_curves(bench, tmp_path):
    _, *rows = csv.reader(real("neowise_23_targets.expected.csv").read_text().splitlines())
    data = survey_around(bench, [row[:3] for row in rows], real("neowise_23_targets.tbl"))
    features = read_frame(run(data, tmp_path / "out") / "comparison" / "features.parquet").set_index("designation")
    names = [feature.name for feature in bench.spec.protocol.features if feature.rule == "light_curve"]
    expected = np.array([numbers(row[3:]) for row in rows])
    assert np.isnan(expected).all(axis=1).sum() == 1
    np.testing.assert_allclose(features.loc[[row[0] for row in rows], names], expected, rtol=0, atol=1e-9)


@pytest.mark.sweep
def test_an_export_that_lost_its_flags_is_refused(bench, tmp_path):
    data = survey_around(bench, [("V1309", 269.38741, -30.71942)], real("neowise_empty_cc_flags.csv"))
    attempt = run(data, tmp_path / "out", expect=2)
    assert "neowise.csv, column `cc_flags`: empty in every matched row" in (attempt / "attempt.json").read_text()
