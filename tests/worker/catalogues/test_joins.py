import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord
from astropy.units import arcsec, deg, rad
from astropy_healpix import lonlat_to_healpix
from pyarrow import parquet

from own_tables import features, opened, spec_text, table_of
from support import write_spec
from synthetic import ARCSEC, FROZEN
from viewrank.cohort import joins, sky
from viewrank.cohort.inputs import find_inputs
from viewrank.errors import InputError
from viewrank.opening import narrow
from viewrank.spec import load_spec

NEAR = '[join.j]\nra = "ra"\ndec = "dec"\nradius_arcsec = 2\n'
KEYED = '[join.j]\nkey = "k"\n'
BY_POSITION, BY_KEY = (spec_text('a = ["j.y"]', more=join) for join in (NEAR, KEYED))


def scattered(random, centre, size, reach_arcsec):
    offsets = random.uniform(0, 7, size) * rad, np.sqrt(random.random(size)) * reach_arcsec * arcsec
    return SkyCoord(*centre, unit="deg").directional_offset_by(*offsets)


@pytest.mark.parametrize("radius", [0.01, 2, 3600, 40 * 3600])
@pytest.mark.parametrize("centre", [(0, 0), (0, 90), (123, -90), (0, 89.999), (180, -89), (359.9999, 60)])
def test_the_matcher_finds_what_brute_force_finds(centre, radius, monkeypatch):
    monkeypatch.setattr(sky, "_PIECE", 500)
    random = np.random.default_rng(0)
    points, targets = (scattered(random, centre, 150, 4 * radius) for _ in range(2))
    index = sky.SkyIndex(targets.ra.deg, targets.dec.deg, radius, FROZEN.sky)
    pairs = index.pairs(np.r_[points.ra.deg - 360 * random.integers(0, 2, 150), np.nan], np.r_[points.dec.deg, 0])
    apart = points[:, None].separation(targets).arcsec
    assert len(pairs.point) > 150
    assert sorted(zip(pairs.point, pairs.target, strict=True)) == list(zip(*np.nonzero(apart <= radius), strict=True))
    np.testing.assert_allclose(pairs.separation, apart[pairs.point, pairs.target], rtol=0, atol=1e-6)


def test_the_radius_is_inclusive_in_every_direction_all_over_the_sky():
    random = np.random.default_rng(1)
    latitude = np.r_[90, -90, 90 - 10 ** random.uniform(-5, 2, 3000)] * random.choice([-1, 1], 3002)
    targets = SkyCoord(np.r_[0, 0, random.choice([0, 90, 180, 77.7], 3000)], latitude, unit="deg")
    index = sky.SkyIndex(targets.ra.deg, targets.dec.deg, 2, FROZEN.sky)
    for offset in (1.9999, 2.0001):
        points = targets.directional_offset_by(random.integers(0, 8, 3002) * 45 * deg, offset * arcsec)
        pairs = index.pairs(points.ra.deg, points.dec.deg)
        within = points.separation(targets).arcsec <= 2
        assert pairs.point[pairs.point == pairs.target].tolist() == np.flatnonzero(within).tolist()
        assert within.mean() == pytest.approx(float(offset < 2), abs=0.01)


@pytest.mark.parametrize("centre", [(0, 0), (40, 90), (0, -89.999)])
def test_the_counterpart_is_the_nearest_in_any_row_order_and_any_division_into_parts(tmp_path, centre):
    random = np.random.default_rng(2)
    parents, rows = scattered(random, centre, 60, 15), scattered(random, centre, 90, 15)
    apart = parents[:, None].separation(rows).arcsec
    expected = [int(own.argmin()) if own.min() <= 2 else "absent" for own in apart]
    other = pd.DataFrame({"ra": rows.ra.deg, "dec": rows.dec.deg, "y": range(90)})
    for parts in (1, 4):
        folder = tmp_path / str(parts) / "data/j"
        folder.mkdir(parents=True)
        for part, own in enumerate(np.array_split(random.permutation(90), parts)):
            other.iloc[own].to_parquet(folder / f"{part}.parquet")
        table = table_of(ra=parents.ra.deg, dec=parents.dec.deg)
        text = BY_POSITION.replace("[join.j]", '[join.j]\nra_unit = "deg"')
        assert features(opened(folder.parents[1], text, table=table))["j.y"] == expected


@pytest.mark.parametrize("flip", [1, -1])
def test_ties_twins_and_the_radius(tmp_path, flip):
    rows = [
        (30 - ARCSEC, 0, 1), (30 + ARCSEC, 0, 2),  # equally far: the lower RA
        (31, -ARCSEC, 3), (31, ARCSEC, 4),  # and then the lower Dec
        (32, 0, 5), (32, 0, 5),  # one row twice
        (33, 0, 6), (33, 0, 7),  # twins that disagree
        (34, 2 * ARCSEC, 8), (35, 2.0001 * ARCSEC, "not read"), ("", 0, 9),
    ][::flip]  # fmt: skip
    source = opened(tmp_path, BY_POSITION, table=table_of(6), j=dict(zip(("ra", "dec", "y"), zip(*rows), strict=True)))  # noqa: B905
    assert features(source)["j.y"] == [1, 3, 5, "ambiguous", 8, "absent"]
    measured = source.measure()
    (summary,) = measured.records["joins"].joins
    assert (summary.rows, summary.skipped, summary.pairs, summary.matched, summary.with_rivals) == (11, 1, 9, 5, 4)
    assert summary.median_separation_arcsec == pytest.approx(1)
    assert measured.ledgers["join_j"]["used"].to_pylist() == [*[True, False][::flip] * 2, *[True] * 5]


def test_parents_that_share_a_counterpart_form_a_group(tmp_path):
    table = table_of(ra=[30, 50, 30 + 3 * ARCSEC])
    source = opened(tmp_path, BY_POSITION, table=table, j={"ra": [30 + 1.5 * ARCSEC, 50], "dec": 0, "y": [1, 2]})
    assert source.population.group_names() == ["r0000", "r0001", "r0000"]
    assert source.measure().records["joins"].joins[0].sharing == 2


def test_a_join_in_the_other_frame(tmp_path):
    there = SkyCoord([30, 31], [0, 0], unit="deg").galactic
    text = spec_text('a = ["j.y"]', more='[join.j]\nlongitude = "l"\nlatitude = "b"\nradius_arcsec = 0.2')
    source = opened(tmp_path, text, table=table_of(3), j={"l": there.l.deg, "b": there.b.deg, "y": [4, 5]})
    assert features(source)["j.y"] == [4, 5, "absent"]


def test_keys_match_as_text_or_integers_and_never_as_floats(tmp_path):
    big = 2**60
    (tmp_path / "data").mkdir()
    keys = pa.array([big + 1, 7, None, 5, 5])
    parquet.write_table(pa.table({"k": keys, "y": [1, 2, 3, 4, 5]}), tmp_path / "data/j.parquet")
    source = opened(tmp_path, BY_KEY + 'on = "host"', table=table_of(host=[big, big + 1, "7.0", "", 7]))
    assert features(source)["j.y"] == ["absent", 1, 2, "absent", 2]
    assert source.population.splits.group.tolist() == [0, 1, 2, 3, 2]


@pytest.mark.parametrize(
    ("text", "other", "complaint"),
    [
        (BY_POSITION, {"ra": [99], "dec": 0, "y": 1}, r'\[join.j\] matches nothing.*within 2"'),
        (BY_KEY, {"k": ["R1"], "y": 1}, "matches nothing.*such as 'R1'.*such as 'r0000'"),
        (BY_KEY, {"k": ["r0001", "r0000", "r0001"], "y": 1}, "'r0001' is repeated, in data rows 1 and 3"),
        (BY_KEY, {"k": ["r0001"], "yy": 1}, "missing column `y`"),
        (BY_KEY.replace("j.y", "y"), {"k": ["r0001"], "y": 1}, r"did you mean `j.y`"),
        (BY_KEY.replace('"k"', '"id"\nfile = "table.csv"').replace("j.y", "j.kind"), {}, "same file as the table"),
        (BY_KEY + "radius_arcsec = 1", {}, "either by position"),
        (BY_KEY + 'on = "kind"', {}, "cannot shape the folds"),
    ],
)
def test_refusals(tmp_path, text, other, complaint):
    with pytest.raises(InputError, match=complaint):
        opened(tmp_path, text, table=table_of(3), j=other)


def test_too_many_pairs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(joins, "_MOST_PAIRS", 5)
    opened(tmp_path, BY_POSITION, table=table_of(1), j={"ra": [30] * 25, "dec": 0, "y": 1})
    with pytest.raises(InputError, match="over 25 pairs"):
        opened(tmp_path, BY_POSITION, table=table_of(1), j={"ra": [30] * 26, "dec": 0, "y": 1})


MATCHED = 'positive_if = "matched(j)"\nnegative_if = "not matched(j)"'


def test_a_join_that_the_label_reads_stays_shut_until_the_labels_are_read(tmp_path):
    text, table = spec_text(label=MATCHED, more=NEAR), table_of(ra=[30, 30 + ARCSEC, 50])
    source = opened(tmp_path, text, table=table, j={"ra": [30], "dec": 0})
    assert (source.measure().records["joins"].joins, source.population.splits.group.tolist()) == ([], [0, 1, 2])
    assert source.labels().tolist() == [1, 1, 0]
    assert source.measure().records["joins"].joins[0].for_label
    unmatched = opened(tmp_path, text, table=table, j={"ra": [99], "dec": 0})
    unmatched.measure()
    with pytest.raises(InputError, match="matches nothing"):
        unmatched.labels()


def test_rows_that_take_one_hosts_label_stay_together(tmp_path):
    text = spec_text(label=MATCHED, more=KEYED + 'on = "host"')
    source = opened(tmp_path, text, table=table_of(host=list("abab")), j={"k": ["a"]})
    assert (source.population.splits.group.tolist(), source.labels().tolist()) == ([0, 1, 0, 1], [1, 0, 1, 0])


def test_supplied_scores_may_come_after_the_population(tmp_path):
    text = spec_text(more=KEYED + 'file = "j.csv"\n[candidate]\nscores = "j.y"\ntrained_on = "nothing"')
    early = opened(tmp_path, text, table=table_of(2))
    assert features(early)["j.y"] == ["absent", "absent"]
    with pytest.raises(InputError, match="is not in DATA"):
        early.labels()
    assert features(opened(tmp_path, text, j={"k": ["r0001", "r0000"], "y": [-9999, 1e-12]}))["j.y"] == [1e-12, -9999]


def test_only_the_hats_partitions_near_a_parent_are_read(tmp_path):
    corner = [(45 + east * ARCSEC, north * ARCSEC) for east, north in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    for at, (ra, dec) in enumerate([*corner, (200, 40)]):
        order = 1 + at % 2
        pixel = lonlat_to_healpix(ra * deg, dec * deg, 2**order, order="nested")
        path = tmp_path / f"data/j/dataset/Norder={order}/Dir=0/Npix={pixel}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table({"ra": [ra], "dec": [dec], "y": [at]}), path)
    path.write_bytes(b"never opened")
    source = opened(tmp_path, BY_POSITION, table=table_of(ra=[45]))
    assert len(source.measure().ledgers["join_j"]) == 4
    spec = load_spec(write_spec(tmp_path, BY_POSITION))
    assert len(narrow(find_inputs(tmp_path / "data", spec), spec).parts["j"]) == 4


@pytest.mark.parametrize("order", [0, 3, 8])
def test_the_partition_that_holds_a_counterpart_is_always_near(order, tmp_path):
    random = np.random.default_rng(order)
    join = load_spec(write_spec(tmp_path, BY_POSITION)).protocol.join["j"]
    for dec in (0, 41.8103, -41.8103, 90, 66):
        parent = SkyCoord(random.choice([0, 45, 90, 13]), dec, unit="deg")
        around = parent.directional_offset_by(np.arange(16) * 22.5 * deg, 2 * arcsec)
        cells = [(order, int(pixel)) for pixel in lonlat_to_healpix(around.ra, around.dec, 2**order, order="nested")]
        given = {"ra": np.array([parent.ra.deg]), "dec": np.array([dec], float)}
        assert joins.near_partitions(cells, join, given, FROZEN.sky).all()
