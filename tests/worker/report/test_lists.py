"""The lists hold the saved selections, and other programs read them as they were meant."""

import hashlib
from fractions import Fraction
from math import ceil

import pytest
from astropy import units
from astropy.io import votable

from support import read_frame
from viewrank.errors import printable


def digest(name):
    return hashlib.sha256(name.encode()).digest()


def read_votable(path):
    return votable.parse(path, verify="exception").get_first_table().to_table()


def test_each_list_is_the_saved_selection_in_order_of_rank(verified_report):
    sources = read_frame(verified_report.attempt / "ablation/sources.parquet")
    for name in (method["name"] for method in verified_report.summary("ablation")["methods"]):
        ordered = sources.sort_values(["tile", f"score_{name}", "designation"], ascending=[True, False, True])
        expected = ordered.assign(rank=ordered.groupby("tile").cumcount() + 1)[ordered[f"review_all_{name}"]]
        listed = verified_report.csv(f"review_lists/{name}.csv")
        assert [row["designation"] for row in listed] == list(expected["designation"])
        assert [int(row["rank_in_tile"]) for row in listed] == list(expected["rank"])
        assert [float(row["score"]) for row in listed] == list(expected[f"score_{name}"])
        words = expected["label"].map({1: "positive", 0: "negative", -1: "unknown"})
        assert [row["label"] for row in listed] == list(words)
        assert {row["physical_status"] for row in listed} == {"unknown"}


def test_a_votable_is_valid_and_has_the_saved_coordinates_with_units(verified_report):
    table = read_votable(verified_report.folder / "review_lists/embedding.vot")
    positions = read_frame(verified_report.attempt / "comparison/positions.parquet").set_index("designation")
    designations = [row["designation"] for row in verified_report.csv("review_lists/embedding.csv")]
    assert list(table["designation"]) == designations
    for axis in ("glon", "glat", "ra", "dec"):
        assert table[axis].unit == units.deg
        assert list(table[axis]) == list(positions.loc[designations, axis])
    assert table["ra"].meta["ucd"] == "pos.eq.ra;meta.main"


def test_in_a_users_study_ranks_are_by_fold_with_ties_by_hash(own_report):
    sources = read_frame(own_report.attempt / "comparison/sources.parquet")
    sources["digest"] = sources["designation"].map(digest)
    for name in ("embedding", "trees"):
        ordered = sources.sort_values(["fold", f"score_{name}", "digest"], ascending=[True, False, True])
        expected = ordered.assign(rank=ordered.groupby("fold").cumcount() + 1)[ordered[f"review_all_{name}"]]
        listed = read_votable(own_report.folder / f"review_lists/{name}.vot")
        assert list(listed["designation"]) == [printable(name) for name in expected["designation"]]
        assert list(listed["rank_in_fold"]) == list(expected["rank"])


@pytest.mark.parametrize(("kind", "fraction"), [("own_report", "0.25"), ("verified_report", "0.05")])
def test_a_follow_up_list_is_the_unlabelled_by_percentile_within_the_fold(request, kind, fraction):
    made = request.getfixturevalue(kind)
    sources = read_frame(made.attempt / "comparison/sources.parquet")
    folds = {fold: own["score_linear"].to_numpy() for fold, own in sources.groupby("fold")}
    percentiles = {}
    for row in sources[sources["label"] == -1].itertuples():
        scores = folds[row.fold]
        below, equal = int((scores < row.score_linear).sum()), int((scores == row.score_linear).sum())
        percentiles[row.designation] = 100 * (below + Fraction(equal, 2)) / len(scores)
    ordered = sorted(percentiles, key=lambda name: (-percentiles[name], digest(name)))
    expected, listed = ordered[: max(100, ceil(Fraction(fraction) * len(ordered)))], made.csv("follow_up/linear.csv")
    assert [row["designation"] for row in listed] == expected
    assert [float(row["percentile"]) for row in listed] == [float(percentiles[name]) for name in expected]
    assert made.page.column("follow_up_linear", "Object") == [printable(name) for name in expected[:10]]


def test_a_follow_up_list_has_counterparts_and_views_and_says_what_most_of_it_lacks(own_report):
    table = read_votable(own_report.folder / "follow_up/embedding.vot")
    table.add_index("designation")
    matched, unmatched = table.loc["row4"], table.loc["row9"]
    assert (matched["counterpart_other"], matched["separation_other"]) == ("near9", pytest.approx(0.5))
    assert (unmatched["counterpart_other"], unmatched["views"]) == ("", "one embedding")
    assert table["separation_other"].unit == units.arcsec
    assert table["separation_other"].mask[unmatched.index]
    lacking = sum("two" not in views for views in table["views"])
    assert f"Most of this list lacks a view: {lacking} of 80 lack two," in own_report.page.text
    assert "lack one" not in own_report.page.text


def test_awkward_designations_stay_text(own_report, awkward_ids):
    names = [path.relative_to(own_report.folder) for path in own_report.folder.glob("[fr][oe]*/*.csv")]
    in_csv = {row["designation"] for name in names for row in own_report.csv(name)}
    assert {"<script>alert(1)</script>", awkward_ids[4]} <= in_csv
    assert any(designation.startswith(("'=", "'@")) for designation in in_csv)
    assert not any(designation.startswith(("=", "@")) for designation in in_csv)
    table = read_votable(own_report.folder / "follow_up/linear.vot")
    assert r"SIM-0000é\x07" in set(table["designation"])
    assert all(standing.startswith("SIMULATED") for standing in table["standing"])


def test_a_fully_labelled_table_is_told_how_to_rank_other_objects(tmp_path, run_table, report, own_report):
    made = report(run_table(tmp_path, "--only", "comparison", unknown="no"))
    assert made.csv("follow_up/embedding.csv") == []
    for text in (made.page.text, " ".join(made.printed.replace("`", "").split())):
        assert "every object already has a label. To rank other objects, use viewrank score RUN DATA" in text
    assert "follow-up lists are empty" not in own_report.printed
