"""The lists hold the saved selections, and other programs read them as they were meant."""

from astropy import units
from astropy.io import votable

from support import read_frame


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


def test_awkward_designations_stay_text(own_report, awkward_ids):
    in_csv = {row["designation"] for row in own_report.csv("review_lists/linear.csv")}
    assert {"'=1+1", "'@SUM(A1)", "<script>alert(1)</script>", 'a&b "$x^$"'} <= in_csv
    assert not any(designation.startswith(("=", "@")) for designation in in_csv)
    table = read_votable(own_report.folder / "review_lists/linear.vot")
    assert {*awkward_ids[:4], r"SIM-é\x07"} <= set(table["designation"])
    assert all(standing.startswith("SIMULATED") for standing in table["standing"])
