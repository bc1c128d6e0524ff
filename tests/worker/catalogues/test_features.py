import gzip
from math import asinh, log, log1p

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import SMALL
from synthetic import ARCSEC, FROZEN, Read, clump, exposure, record, source, write_survey
from viewrank.study.cohort import Cohort
from viewrank.study.comparison import fit_folds


@pytest.mark.parametrize(
    ("cells", "feature", "expected"),
    [
        ({"mass": 100}, "log10_mass", 2),
        ({"mass": "0.0"}, "log10_mass", "censored"),
        ({"temp": 12.5}, "temperature", 12.5),
        ({"f160": -999}, "ln_f160", "absent"),
        ({"f160": "inf"}, "ln_f160", "absent"),
        ({"f160": " NULL "}, "ln_f160", "absent"),
        ({"df160": 0}, "ln_f160", "failed_quality"),
        ({"f160": 6, "f250": 3}, "ln_f160_f250", log(2)),
        ({"df250": ""}, "ln_f250_f350", "failed_quality"),
        ({"fsc500": 0}, "ln_f350_f500", "censored"),
    ],
)
def test_dust_features(tmp_path, cells, feature, expected):
    assert Read(write_survey(tmp_path, [clump(**cells)])).feature(feature) == [expected]


@pytest.mark.parametrize(
    ("cells", "colours"),
    [
        ({}, [3, 5, 7]),
        ({"w4snr": 5}, [3, 5, 7]),
        ({"w4snr": 4.9}, [3, 5, "censored"]),
        ({"cc_flags": "0h00"}, ["failed_quality", "failed_quality", 7]),
        ({"cc_flags": "0"}, [3, 5, 7]),
        ({"cc_flags": "00h"}, ["failed_quality"] * 3),
        ({"ext_flg": "0.0"}, [3, 5, 7]),
        ({"ext_flg": 1}, ["failed_quality"] * 3),
        ({"w1mpro": "null"}, ["absent", 5, 7]),
    ],
)
def test_wise_colours(tmp_path, cells, colours):
    read = Read(write_survey(tmp_path, allwise=[source(**cells)]))
    assert [read.feature(name)[0] for name in ("w1_w2", "w2_w3", "w3_w4")] == colours


@pytest.mark.parametrize(
    ("cells", "strength", "width"),
    [
        ({"NGHCN": "3.0", "IIHCN": -6, "e_IIHCN": 2, "FWHMHCN": 4}, asinh(-3), log(4)),
        ({"NGHCN": "-1.0", "FWHMHCN": "0.000"}, "censored", "censored"),
        ({"NGHCN": 4}, "censored", "censored"),
        ({"FWHMHCN": "---"}, asinh(1), "absent"),
        ({"FWHMHCN": 0, "e_IIHCN": 0}, "failed_quality", "failed_quality"),
    ],
)
def test_line_features(tmp_path, cells, strength, width):
    read = Read(write_survey(tmp_path, malt90=[record(**cells)]))
    assert read.feature("hcn_strength") + read.feature("hcn_ln_fwhm") == [strength, width]


def visit(mjd, rows=5, **changes):
    return [exposure(mjd, ra=100 + row * 1e-6, **changes) for row in range(rows)]


def light_curve(tmp_path, neowise):
    return Read(write_survey(tmp_path, allwise=[source(cc_flags="DDDD")], neowise=neowise))


def test_a_straight_light_curve(tmp_path):
    """The visit of four rows counts for nothing."""
    rows = [row for year in range(3) for row in visit(57000 + 365.25 * year, w2mpro=12 + year / 10)]
    read = light_curve(tmp_path, rows + visit(57100, 4, w2mpro=5))
    variance = 0.1**2 / 5 + 0.03**2
    found = [read.feature(feature.name)[0] for feature in FROZEN.views[1].features]
    assert found == [12.1, log1p(2 * 0.1**2 / variance / 2), 0.2, 0.1]
    assert read.ledger("visits")["supported"] == [True, False, True, True]


@pytest.mark.parametrize(
    ("rows", "supported"),
    [
        (visit(0) + visit(100) + visit(365), True),
        (visit(0) + visit(100) + visit(364.9), False),
        (visit(0) + visit(100) + visit(365, 4), False),
        (visit(0) + visit(30.1) + visit(365), True),
        (visit(0) + visit(30) + visit(365), False),
        (visit(0) + visit(100) + visit(200) + visit(365, 1), True),
        (visit(0) + visit(100) + visit(365, 4) + visit(365, 1), False),
        (visit(0) + visit(100) + visit(365, 4) + visit(365, 1, w2mpro="12.00"), True),
        (visit(0) + visit(100) + visit(365, 4) + [exposure(366, dec=2 * ARCSEC)], True),
        (visit(0) + visit(100) + visit(365, 4) + [exposure(366, dec=2.001 * ARCSEC)], False),
    ],
)
def test_both_sides_of_each_support_rule(tmp_path, rows, supported):
    assert light_curve(tmp_path, rows).feature("w2_visit_mean") == [12 if supported else "failed_quality"]


def test_the_screen_counts_each_failure(tmp_path):
    faults = {"mjd": "", "w2mpro": "null", "w2sigmpro": 0, "w2snr": 4.9, "qual_frame": 0, "nb": 2, "cc_flags": "0h00"}
    rows = [exposure(**{column: value}) for column, value in faults.items()]
    rows += [exposure(w2snr=5, cc_flags="h0hh"), exposure(ra=""), exposure(ra=99, w2mpro="never converted")]
    screen = light_curve(tmp_path, rows).screens.neowise
    assert screen.failed == dict.fromkeys(faults, 1)
    assert (screen.rows, screen.no_position, screen.near_anchor, screen.passed, screen.retained) == (10, 1, 8, 1, 1)


def test_a_row_belongs_to_every_anchor_near_it(tmp_path):
    higal = [clump("a", dec=-4 * ARCSEC), clump("b", dec=4 * ARCSEC), clump("c", ra=7)]
    allwise = [source(dec=-1.5 * ARCSEC), source(dec=1.5 * ARCSEC), source(7)]
    read = Read(write_survey(tmp_path, higal, allwise=allwise, neowise=visit(0) + visit(100) + visit(400)))
    assert read.feature("w2_visit_mean") == [12, 12, "absent"]


def rewritten(folder, change):
    for path in (SMALL / "data").iterdir():
        frame = change(pd.read_csv(path, dtype=str, keep_default_na=False))
        (folder / path.name).write_bytes(gzip.compress(frame.to_csv(index=False).encode(), 1))
    read = Read(folder)
    cohort = Cohort(read.population, read.measured.features, read.measured.reasons, np.array(read.labels, np.int8))
    return cohort, fit_folds(cohort, FROZEN)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return rewritten(tmp_path_factory.mktemp("original"), lambda frame: frame)


@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_row_order_changes_no_score(original, tmp_path_factory, seed):
    _, fitted = rewritten(tmp_path_factory.mktemp("shuffled"), lambda frame: frame.sample(frac=1, random_state=seed))
    assert np.array_equal(fitted.scores, original[1].scores)


@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_withheld_columns_change_no_feature_split_or_basis(original, tmp_path_factory, seed):
    def scramble(frame):
        random = np.random.default_rng(seed)
        withheld = [name for name in frame if name.endswith(("HC3N", "HNCO404", "CH3CN", "SIO"))]
        return frame.assign(**{name: random.permutation(frame[name].to_numpy()) for name in withheld})

    (cohort, fitted), (before, fitted_before) = rewritten(tmp_path_factory.mktemp("scrambled"), scramble), original
    assert not np.array_equal(cohort.labels, before.labels)
    assert np.array_equal(cohort.features, before.features, equal_nan=True)
    np.testing.assert_equal(vars(cohort.population.splits), vars(before.population.splits))
    for fold, models in fitted.models.items():
        assert np.array_equal(models["embedding.basis"], fitted_before.models[fold]["embedding.basis"])
