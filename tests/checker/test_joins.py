"""Joins against brute force and at their boundaries (J1 to J8)."""

import numpy as np
import pytest

from checker.cohorts import rebuild, refused, table_of
from viewrank_check.reading import files
from viewrank_check.rebuild.own import joins

ARCSEC = 1 / 3600
NEAR = 'join.near = { ra = "ra", dec = "dec", radius_arcsec = 2 }\n'
READ = 'table.views.b = ["near.w"]\n'
BY_KEY = 'join.near = { key = "key", on = "link", missing_keys = ["zero"] }\n'
ABSENT, AMBIGUOUS = 1, 4


def haversine_arcsec(ra, dec, other_ra, other_dec):
    ra, dec, other_ra, other_dec = map(np.radians, (ra, dec, other_ra, other_dec))
    half = np.sin((dec - other_dec) / 2) ** 2 + np.cos(dec) * np.cos(other_dec) * np.sin((ra - other_ra) / 2) ** 2
    return np.degrees(2 * np.arcsin(np.sqrt(half))) * 3600


@pytest.mark.parametrize(
    ("ras", "decs"),
    [((0, 360), (90 - 12 * ARCSEC, 90)), ((-180, 180), (-90, -90 + 12 * ARCSEC)), ((-0.003, 0.003), (-0.003, 0.003))],
    ids=["north pole", "south pole", "across 0 degrees"],
)
def test_pairs_and_counterparts_are_those_of_brute_force(tmp_path, ras, decs):
    generator = np.random.default_rng(5)
    ra, dec, w = generator.uniform(*ras, 140), generator.uniform(*decs, 140), generator.normal(size=100)
    other = {"ra": ra[40:] % 360, "dec": dec[40:], "w": w}
    parts = [{name: values[rows] for name, values in other.items()} for rows in np.split(np.arange(100), [7, 60])]
    _, cohort, trail = rebuild(tmp_path, NEAR + READ, table_of(ra=ra[:40], dec=dec[:40]), near=parts)
    arcsec, match = haversine_arcsec(ra[:40, None], dec[:40, None], ra[40:], dec[40:]), trail.matches["near"]
    parent, row = np.nonzero(arcsec <= 2)
    assert len(parent) > 40
    assert (match.parent.tolist(), match.row.tolist()) == (parent.tolist(), (row + 1).tolist())
    assert match.ledger["separation_arcsec"] == pytest.approx(arcsec[parent, row], abs=1e-7)
    expected = np.where(arcsec.min(axis=1) <= 2, w[arcsec.argmin(axis=1)], np.nan)
    assert np.array_equal(cohort.features[:, 1], expected, equal_nan=True)


@pytest.mark.parametrize("columns", [1, 2, 32])
@pytest.mark.parametrize("repeats", [1, 2])  # with two, there are more used rows than parents
def test_columns_are_the_same_in_passes_of_any_size(tmp_path, monkeypatch, columns, repeats):
    monkeypatch.setattr(files, "PARQUET_COLUMNS", columns)
    other = {
        "ra": [330, 180, 30],
        "dec": [0, 0, 0],
        "w1": [1, -999, 3],
        "w2": [[4, 5], [6, 7], [8, 10]],
        "w3": [2, 4, 8],
    }
    views = 'table.views.b = [{ column = "near.w*", transform = "log10" }]\n'
    views += 'table.views.c = [{ column = "near.w1", name = "plain" }, "y"]\n'
    _, cohort, trail = rebuild(tmp_path, NEAR + views, table_of(y=[5, -999, 7]), near=[other] * repeats)
    logarithms = np.log10([[3, 8, 10, 8], [np.nan, 6, 7, 4], [1, 4, 5, 2]])
    expected = np.column_stack([logarithms, [3, np.nan, 1], [5, np.nan, 7]])
    assert cohort.features[:, 1:] == pytest.approx(expected, nan_ok=True)
    kept = {column.name: reading.values.tolist() for column, reading in trail.readings.items()}
    assert (kept["w1"], kept["w3"]) == ([3, -999, 1], [8, 4, 2])  # the ledger shows these as they were read


def test_the_radius_is_inclusive_and_no_more(tmp_path):
    other = {"ra": [30, 330, None], "dec": [2 * ARCSEC, (2 + 3e-8) * ARCSEC, 0], "w": ["1.5", "not read", "not read"]}
    _, cohort, trail = rebuild(tmp_path, NEAR + READ, table_of(2), near=other)
    assert cohort.reasons[:, 1].tolist() == [0, ABSENT]
    assert (trail.matches["near"].rows, trail.matches["near"].skipped) == (3, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ((-ARCSEC, 0), (ARCSEC, 0)),
        ((0, ARCSEC), (0, -ARCSEC)),
        ((0, (1 - 5e-9) * ARCSEC), (0, -ARCSEC)),
        ((0, -ARCSEC), (0, (1 - 2e-8) * ARCSEC)),
    ],
    ids=["lower reduced RA", "lower Dec", "tied within the slack", "nearer by more than the slack"],
)
def test_equal_separations_go_by_position_in_any_order(tmp_path, loser, winner, order):
    rows = [(*loser, 1.5), (*winner, 2.5)][::order]
    other = dict(zip(("ra", "dec", "w"), np.array(rows).T, strict=True))
    assert rebuild(tmp_path, NEAR + READ, table_of(ra=[0, 90]), near=other)[1].features[0, 1] == 2.5


def test_rows_at_one_position_give_only_what_they_agree_on(tmp_path):
    table = table_of(ra=[0, 0.1 * ARCSEC, 90, 180])
    other = {"ra": [0, 360, 90, 90, 180, 180], "dec": [0] * 6, "w": ["1.5", "1.50", "2.5", None, None, None]}
    _, cohort, trail = rebuild(tmp_path, NEAR + READ, table, near=other)
    assert cohort.reasons[:, 1].tolist() == [0, 0, AMBIGUOUS, ABSENT]
    assert cohort.splits.group.tolist() == [0, 0, 2, 3]
    counts = {"rows": 6, "skipped": 0, "pairs": 8, "matched": 4, "with_rivals": 4, "sharing": 2}
    assert joins.statistics(trail.matches["near"], True) == counts | {"median_separation_arcsec": 0}


def test_a_parent_is_turned_into_the_joins_frame(tmp_path):
    spec = 'join.near = { longitude = "l", latitude = "b", radius_arcsec = 0.1 }\n' + READ
    other = {"l": [122.93192], "b": [27.12825], "w": [1.5]}  # the celestial pole
    assert rebuild(tmp_path, spec, table_of(dec=[0, 90]), near=other)[1].reasons[:, 1].tolist() == [ABSENT, 0]


def test_a_join_needs_a_pair_and_may_not_have_too_many(tmp_path, monkeypatch):
    def join(rows, ra):
        return rebuild(tmp_path, NEAR, table_of(2), near={"ra": [ra] * rows, "dec": [0] * rows})

    monkeypatch.setattr(joins, "FREE_PAIRS", 3)
    assert len(join(43, ra=30)[2].matches["near"].row) == 43
    with refused("J1"):
        join(44, ra=30)
    with refused("J4"):
        join(1, ra=31)


def test_keys_never_pass_through_a_float(tmp_path):
    table = table_of(link=["4295806720038857601", "4295806720038857600", "7.0", "7", "ZERO", None])
    other = {"key": ["4295806720038857600", "7", "ZERO", "ZERO", None], "w": [1.5, 2.5, 3.5, 4.5, 5.5]}
    _, cohort, trail = rebuild(tmp_path, BY_KEY + READ, table, near=other)
    assert np.nan_to_num(cohort.features[:, 1]).tolist() == [0, 1.5, 2.5, 2.5, 0, 0]
    assert cohort.splits.group.tolist() == [0, 1, 2, 2, 4, 5]
    assert trail.matches["near"].ledger["counterpart"].tolist() == ["4295806720038857600", "7", "7"]
    assert joins.statistics(trail.matches["near"], False)["skipped"] == 1


def test_a_parents_key_may_not_repeat_in_the_join(tmp_path):
    with refused("J3"):
        rebuild(tmp_path, BY_KEY, table_of(link=["a", "b"]), near=[{"key": ["a"]}, {"key": ["c", "a"]}])


def test_the_splits_do_not_depend_on_what_a_label_join_holds(tmp_path):
    label = 'table.label = { positive_if = "matched(near)", negative_if = "not matched(near)" }'
    table = table_of(link=["a", "b", "b"], ra=[30, 30, 90])
    other = {"key": ["a"], "ra": [30], "dec": [0]}

    def groups(spec):
        return rebuild(tmp_path, spec, table, near=other)[1].splits.group.tolist()

    assert (groups(BY_KEY), groups(BY_KEY + label)) == ([0, 1, 2], [0, 1, 1])
    assert (groups(NEAR), groups(NEAR + label)) == ([0, 0, 2], [0, 1, 2])
