from contextlib import nullcontext

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from synthetic import ARCSEC, FROZEN, Read, clump, exposure, record, source, write_survey
from viewrank.cohort.sky import rotate
from viewrank.errors import InputError


def test_galactic_coordinates_are_astropys_to_a_tenth_of_an_arcsecond():
    stars = SkyCoord([266.4, 10.0, 192.0], [-28.9, 41.0, -60.0], unit="deg")
    found = SkyCoord(
        *rotate(stars.ra.deg, stars.dec.deg, np.array(FROZEN.sky.icrs_to_galactic)), unit="deg", frame="galactic"
    )
    assert found.separation(stars.galactic).arcsec.max() < 0.1


def test_parents_are_prestellar_near_and_in_code_point_order(tmp_path):
    higal = [
        clump("b9", dist=4.0), clump("b10", dist=0.01), clump("Z"), clump("far", dist=4.01), clump("zero", dist=0),
        clump("none", dist=-999), clump("proto", evol_flag=2), dict.fromkeys(clump(), ""),
    ]  # fmt: skip
    read = Read(write_survey(tmp_path, higal))
    assert read.population.ids == ["Z", "b10", "b9"]
    assert read.ledger("parents")["higal_row"] == [3, 2, 1]
    screen = read.screens.higal
    assert (screen.rows, screen.blank, screen.other_stage, screen.no_distance, screen.too_far) == (8, 1, 1, 2, 1)


def test_both_sides_of_the_molecular_radii_and_a_match_across_zero(tmp_path):
    offsets = [19, 19.001, 30, 30.001]
    higal = [clump(f"c{at}", glon=at) for at in range(1, 5)] + [clump("wrapped", glon=359.997)]
    malt90 = [record(at, offset * ARCSEC) for at, offset in enumerate(offsets, 1)] + [record(0.003)]
    read = Read(write_survey(tmp_path, higal, malt90))
    assert read.labels == [0, 0, 0, -1, 0]
    assert read.ledger("molecular_edges")["within_inner_radius"] == [True, False, False, False]


def test_ambiguous_edges_are_kept_grouped_and_unknown(tmp_path):
    higal = [
        clump("a two records", 5), clump("b shared", 9.999), clump("c shared", 10.001),
        clump("d beside a protostar", 25), clump("protostar", 25.001, evol_flag=2),
    ]  # fmt: skip
    malt90 = [record(glon, ID=f"id{at}", DSIO="Y") for at, glon in enumerate([5, 5, 10, 25])]
    read = Read(write_survey(tmp_path, higal, malt90))
    assert read.labels == [-1] * 4
    assert read.feature("hcop_strength") == ["ambiguous"] * 4
    assert read.ledger("molecular_edges")["malt90_id"] == ["id0", "id1", "id2", "id2", "id3", "id3"]
    assert read.population.group_names()[1:3] == ["b shared"] * 2
    assert (read.population.splits.tile.tolist(), read.population.splits.fold.tolist()) == ([0, 0, 1, 2], [0, 0, 0, 2])


@pytest.mark.parametrize(
    ("flags", "label"), [("NNNN", 0), ("nnnn", 0), ("NNNY", 1), ("M YN", 1), ("NNNM", -1), ("NNN ", -1), ("NNN?", -1)]
)
def test_the_three_state_label(tmp_path, flags, label):
    withheld = dict(zip(FROZEN.catalogues.molecular.withheld, flags, strict=True))
    assert Read(write_survey(tmp_path, malt90=[record(**withheld)])).labels == [label]


@pytest.mark.parametrize(
    ("flags", "refused"), [(["Yes", "N"], True), (["0"], True), (["Det"] * 10, True), (["Det"] * 9, False)]
)
def test_flags_in_another_notation_are_refused(tmp_path, flags, refused):
    higal = [clump(f"c{at}", glon=at) for at in range(len(flags))]
    data = write_survey(tmp_path, higal, [record(at, DSIO=flag) for at, flag in enumerate(flags)])
    with pytest.raises(InputError, match="`DSIO`: has flags such as") if refused else nullcontext():
        assert Read(data).labels == [-1] * 9


def test_both_sides_of_the_anchor_radius_and_a_shared_anchor(tmp_path):
    higal = [clump("a", 5, ra=1), clump("b", 15, ra=2), clump("c", 25, ra=1, dec=4 * ARCSEC)]
    read = Read(write_survey(tmp_path, higal, allwise=[source(1, 3 * ARCSEC), source(2, 3.001 * ARCSEC)]))
    assert read.ledger("parents")["allwise_row"] == [1, None, 1]
    assert read.population.group_names() == ["a", "b", "a"]


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (source(dec=ARCSEC, cc_flags="DDDD"), source(dec=-2 * ARCSEC)),
        (source(100 - ARCSEC), source(100 + ARCSEC)),
        (source(dec=-ARCSEC), source(dec=ARCSEC)),
        (source(w4mpro=1), source(w4mpro=2)),
        (source(w1mpro=99), source(w1mpro="")),
    ],
)
def test_the_anchor_is_the_nearest_and_ties_never_go_by_row_order(tmp_path, winner, loser, flip):
    read = Read(write_survey(tmp_path, allwise=[winner, loser][::flip]))
    assert read.ledger("anchors")["chosen"] == [True, False][::flip]


@pytest.mark.parametrize(
    ("catalogues", "complaint"),
    [
        ({"higal": [clump("A"), clump("B"), clump("A")]}, "'A' is a duplicate, in data rows 1 and 3"),
        ({"malt90": [record(ID="x"), record(ID="x")]}, "'x' is a duplicate"),
        ({"higal": [clump(dist=3100)]}, "must be parsecs"),
        ({"higal": [clump(evol_flag=2)]}, "nothing to rank"),
        (
            {"higal": [clump(), clump("B", mass="heavy")]},
            r"higal.csv, data row 2, column `mass`: 'heavy' is not a number",
        ),
        ({"higal": [clump(glat=91)]}, "outside -90 to 90"),
        ({"higal": [clump(ra="")]}, "column `ra`: the empty cell is no position"),
        ({"higal": [clump("")]}, "cannot name a row"),
        ({"malt90": [record(99)]}, "malt90.csv: none of its 1 records"),
        ({"allwise": [source(99)]}, "allwise.csv: none of its 1 sources"),
        ({"allwise": [source()], "neowise": [exposure(ra=99)]}, "neowise.csv: none of its 1 rows"),
        ({"allwise": [source(cc_flags="")]}, "allwise.csv, column `cc_flags`: empty in every"),
        ({"allwise": [source()], "neowise": [exposure(cc_flags="")]}, "neowise.csv, column `cc_flags`: empty in every"),
    ],
)
def test_refusals_name_their_cause(tmp_path, catalogues, complaint):
    with pytest.raises(InputError, match=complaint):
        Read(write_survey(tmp_path, **catalogues))
