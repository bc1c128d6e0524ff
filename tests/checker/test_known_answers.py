"""The checker's own mathematics and reading, against answers worked out by other means."""

import numpy as np
import pytest

from viewrank_check.findings import Code, Findings
from viewrank_check.rebuild.sky import Targets
from viewrank_check.site import Site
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


@pytest.mark.parametrize(
    ("found", "expected", "relative", "agrees"),
    [
        (1e6 + 9e-4, 1e6, True, True),
        (1e6 + 2e-3, 1e6, True, False),
        (1e6 + 9e-4, 1e6, False, False),
        (9e-10, 0.0, True, True),
    ],
)
def test_a_relative_tolerance_grows_only_above_one(found, expected, relative, agrees):
    site = Site(Findings(), Code.SUMMARY)
    assert site.match("means", {"a": [found]}, {"a": [expected]}, 1e-9, relative=relative) is agrees
    assert site.agree("means", [found], [expected], 1e-9, relative=relative) is agrees
