"""Blocks, folds and buffers against known cells and brute force (U4 to U7)."""

import numpy as np
import pytest
from astropy_healpix import healpix_to_lonlat
from msgspec.structs import replace

from checker.cohorts import own_study, refused
from viewrank_check.rebuild.own.blocks import Frame, cells_of, choose_frame, deal, make_blocks, standard_order
from viewrank_check.rebuild.sky import unit_vectors

PROTOCOL = own_study().own


def frame(longitude, latitude):
    return Frame("icrs", np.array(longitude, float), np.array(latitude, float))


def blocks_of(ra, dec, links=(), **splits):
    protocol = replace(PROTOCOL, splits=replace(PROTOCOL.splits, **splits))
    ra, dec = np.array(ra, float), np.array(dec, float)
    return make_blocks({"ra": ra, "dec": dec, "glon": ra % 360, "glat": dec}, links, protocol)


def centres(cells, order):
    return [angles.deg for angles in healpix_to_lonlat(np.array(cells), 2**order, order="nested")]


def test_a_point_on_an_edge_or_a_pole_lies_in_one_cell():
    edges = frame([0, 360, -1e-7, 45, 90, -270, 10, 10], [60, 60, 60, 0, -60, -60, 90, -90])
    assert cells_of(edges, 0, PROTOCOL.blocks).tolist() == [0, 0, 3, 5, 9, 9, 0, 8]
    for order in (3, 24):  # the poles are the last cell of a northern face and the first of a southern one
        assert cells_of(frame([10, 10], [90, -90]), order, PROTOCOL.blocks).tolist() == [4**order - 1, 8 * 4**order]


def test_one_row_without_ra_makes_the_frame_galactic():
    positions = {"ra": np.array([1, np.nan]), "dec": np.ones(2), "glon": np.ones(2), "glat": np.array([np.nan, 5])}
    chosen = choose_frame(positions)
    assert (chosen.name, chosen.latitude.tolist()) == ("galactic", [0, 5])


def test_the_standard_order_has_enough_cells_and_no_crowded_one():
    def order(cells):
        return standard_order(frame(*centres(cells, 2)), PROTOCOL.blocks)

    assert (order(range(100)), order(range(99))) == (2, None)
    assert (order([*range(101)] + [0] * 49), order([*range(101)] + [0] * 50)) == (2, None)
    with refused("U5"):
        blocks_of([1, 2], [0, 0], healpix_order=None)


def test_the_largest_block_goes_to_the_emptiest_fold():
    tile = np.repeat([1, 3, 5, 7, 9], [1, 2, 2, 1, 3])
    assert dict(zip(tile.tolist(), deal(tile, 3).tolist(), strict=True)) == {9: 0, 3: 1, 5: 2, 1: 1, 7: 2}


@pytest.mark.parametrize(("apart", "trains"), [(1, False), (1 + 1e-11, True)])
@pytest.mark.parametrize("place", ["across 0 degrees", "over the pole"])
def test_a_row_trains_only_from_beyond_the_buffer(place, apart, trains):
    ra, dec = ([359.5, apart - 0.5], [0, 0]) if place == "across 0 degrees" else ([10, 190], [89.5, 90.5 - apart])
    splits, blocks = blocks_of(ra, dec, healpix_order=None, tile_width_deg=10, buffer_deg=1)
    assert splits.trains.sum(axis=1).tolist() == [trains, trains]
    assert (blocks.kind, blocks.side_deg, blocks.least_distance_deg) == (
        "strips",
        10,
        pytest.approx(1) if trains else None,
    )


@pytest.mark.parametrize(("lowest", "buffer"), [(-1, 8), (0.99, 0.5), (-1, 0), (-1, 120)])
def test_training_rows_are_those_of_brute_force(lowest, buffer):
    generator = np.random.default_rng(2)
    ra, dec = generator.uniform(0, 360, 300), np.degrees(np.arcsin(generator.uniform(lowest, 1, 300)))
    links = [(np.arange(100), generator.integers(0, 30, 100))]
    splits, blocks = blocks_of(ra, dec, links, folds=4, buffer_deg=buffer)
    assert np.array_equal(splits.tile, cells_of(frame(ra, dec), 3, PROTOCOL.blocks)[splits.group])
    points = unit_vectors(ra, dec)
    apart = np.degrees(np.arccos(np.clip(points @ points.T, -1, 1)))
    nearest = np.column_stack([apart[:, splits.fold == fold].min(axis=1) for fold in range(4)])
    expected = (nearest > buffer) & (splits.fold[:, None] != np.arange(4))
    assert np.array_equal(splits.trains, expected)
    assert blocks.least_distance_deg == (pytest.approx(nearest[expected].min()) if expected.any() else None)


def test_the_standard_blocks_are_given_beside_the_users():
    ra, dec = centres(range(0, 3072, 4), 4)
    _, blocks = blocks_of(ra, dec, [(np.arange(32), np.zeros(32, int))], healpix_order=4)
    assert (blocks.order, blocks.count, blocks.standard_count, blocks.standard_buffer_deg) == (4, 737, 185, 1)
    assert (blocks.side_deg, blocks.buffer_deg) == pytest.approx((3.66452, 0.366452), rel=1e-5)
