"""The splits of a user's study (U4 to U7)."""

import astropy.units as units
import numpy as np
import pytest
from astropy.coordinates import angular_separation
from astropy_healpix import HEALPix
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from own_cohorts import all_sky, own_protocol, population_at
from viewrank.errors import InputError
from viewrank.study.cautions import loosened_splits
from viewrank.study.sphere import healpix_cells
from viewrank.study.splits import cells_at, finest_cells, make_splits, standard_order

OWN = own_protocol({"x": 1})
seeds = st.integers(0, 10**6)


def with_splits(**changes):
    return replace(OWN, splits=replace(OWN.splits, **changes))


def theirs(longitude, latitude, order):
    return HEALPix(2**order, "nested").lonlat_to_healpix(longitude * units.deg, latitude * units.deg)


@given(seeds, st.integers(0, 24))
def test_cells_are_astropys(seed, order):
    random = np.random.default_rng(seed)
    longitude, latitude = all_sky(500, random)
    latitude[:100] = random.choice([-1, 1], 100) * (90 - 10 ** random.uniform(-4, 0, 100))
    assert healpix_cells(longitude - 360, latitude, order).tolist() == theirs(longitude, latitude, order).tolist()


@pytest.mark.parametrize("order", [0, 1, 3, 7, 12])
def test_round_coordinates_are_nudged_off_the_edges(order):
    longitude, latitude = (axis.ravel() for axis in np.meshgrid(np.arange(0, 361, 11.25), np.arange(-90, 91, 7.5)))
    expected = theirs(longitude + 3.1e-8, np.minimum(latitude + 1.3e-8, 90 - 1.3e-8), order)
    assert cells_at(order, finest_cells(longitude, latitude, OWN.blocks), OWN.blocks).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("cells", "crowded", "order"), [(100, 0, 2), (99, 0, None), (100, 48, 2), (101, 49, 2), (100, 49, None)]
)
def test_both_sides_of_the_standard_order(cells, crowded, order):
    """Rows sit on the first point of cells of order 2, so no finer order parts them."""
    finest = np.append(np.arange(cells), np.zeros(crowded, int)) << 44
    assert standard_order(finest, OWN.blocks) == order


def test_too_few_places_are_refused_unless_the_spec_sets_an_order():
    ra, dec = all_sky(99, np.random.default_rng(0))
    with pytest.raises(InputError, match="set `healpix_order`"):
        population_at(ra, dec, OWN)
    protocol = with_splits(healpix_order=1)
    blocks = population_at(ra, dec, protocol).splits.blocks
    assert [entry.key for entry in loosened_splits(blocks, protocol.splits)] == ["splits.healpix_order"]


@given(seeds, st.sampled_from([90, -90, 45, 0]), st.sampled_from([0.01, 2, 90]), st.sampled_from([0, 10, 40, 300]))
def test_no_training_row_is_within_the_buffer_of_a_held_out_row(seed, centre, spread, groups):
    random = np.random.default_rng(seed)
    ra = random.uniform(0, 360, 400) if abs(centre) == 90 else random.normal(0, spread, 400) % 360
    dec = np.degrees(np.arcsin(np.sin(np.radians(centre + random.normal(0, spread, 400)))))
    links = [(np.arange(400), random.integers(0, groups, 400))] if groups else []
    splits = population_at(ra, dec, OWN, links).splits
    lon, lat = np.radians(ra), np.radians(dec)
    apart = np.degrees(angular_separation(lon[:, None], lat[:, None], lon, lat))
    nearest = np.array([apart[:, splits.fold == fold].min(axis=1, initial=np.inf) for fold in range(5)])

    assert np.array_equal(splits.train, nearest > splits.blocks.buffer_deg)
    assert splits.blocks.least_distance_deg == pytest.approx(nearest[splits.train].min(), abs=1e-9)
    assert np.array_equal(splits.tile, splits.tile[splits.group])
    assert np.array_equal(splits.fold, splits.fold[splits.group])


@pytest.mark.parametrize(("longitude", "trains"), [(10.5, False), (10.5001, True)])
def test_both_sides_of_the_buffer_without_a_latitude(longitude, trains):
    splits = make_splits({"glon": np.array([9.5, longitude])}, [], with_splits(tile_width_deg=10, folds=2))
    assert (splits.tile.tolist(), splits.train[0, 1], splits.blocks.frame) == ([0, 1], trains, "galactic")


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({}, []),
        ({"healpix_order": 1, "folds": 7}, []),
        ({"tile_width_deg": 10}, []),
        ({"healpix_order": 2, "buffer_deg": 1.0}, []),
        ({"buffer_deg": 0.99}, ["splits.buffer_deg"]),
        ({"healpix_order": 3}, ["splits.healpix_order", "splits.buffer_deg"]),
        ({"tile_width_deg": 1, "buffer_deg": 1}, ["splits.tile_width_deg"]),
    ],
)
def test_only_more_blocks_or_a_thinner_buffer_are_loosened(changes, keys):
    protocol = with_splits(**changes)
    blocks = population_at(*all_sky(2000, np.random.default_rng(0)), protocol).splits.blocks
    assert [entry.key for entry in loosened_splits(blocks, protocol.splits)] == keys
