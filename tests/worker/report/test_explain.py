"""A card gives the saved evidence for one row."""

import pytest

from support import read_frame, viewrank
from viewrank.report import cards


def explain(attempt, *ids):
    return cards.explain(ids, str(attempt), attempt).record()["cards"]


def test_a_card_holds_the_saved_features_joins_and_ranks(verified):
    sources = read_frame(verified / "ablation/sources.parquet").set_index("designation")
    features = read_frame(verified / "comparison/features.parquet").set_index("designation")
    visits = read_frame(verified / "comparison/ledgers/visits.parquet")
    name = visits["designation"][0]
    (card,) = explain(verified, name)
    assert (card["fold"], card["physical_status"]) == (sources["fold"][name], "unknown")
    assert [visit["mjd"] for visit in card["visits"]] == list(visits["mjd"][visits["designation"] == name])
    assert [source["outcome"] for source in card["anchors"]].count("the anchor") == 1
    for entry in card["features"]:
        observed = features[f"mask_{entry['feature']}"][name]
        assert (entry["state"] == "observed") == observed
        assert entry["value"] == (features[entry["feature"]][name] if observed else None)
    tile = sources[sources["tile"] == sources["tile"][name]]
    assert len(card["ranks"]) == sum(column.startswith("score_") for column in sources)
    for entry in card["ranks"]:
        ranks = tile[f"score_{entry['method']}"].rank(method="first", ascending=False)
        assert (entry["rank_in_tile"], entry["of"]) == (ranks[name], len(tile))
        assert entry["reviewed"] == sources[f"review_all_{entry['method']}"][name]


def test_a_card_gives_counterparts_and_each_features_formula_inputs_and_value(own_report, awkward_ids):
    first, unmatched = explain(own_report.attempt, *awkward_ids[:2])
    pairs = [(own["id"], round(own["separation_arcsec"], 4), own["outcome"][:8]) for own in first["counterparts"]]
    assert pairs == [("near0", 0.5, "used"), ("far0", 1.5, "rejected")]
    mass, _, colour, _ = first["features"]
    assert (mass["formula"], round(mass["value"], 4), mass["inputs"]) == ("log10(mass)", 2.2531, "mass = 179.1")
    assert (colour["formula"], colour["value"]) == ("other.g - other.r where other.r < 21", 1.25)
    assert colour["inputs"] == "other.g = 20.5; other.r = 19.25"
    assert [own["outcome"] for own in unmatched["counterparts"]] == ["no counterpart"]
    assert unmatched["features"][2]["inputs"] == "no other.g; no other.r"


def test_a_shared_record_is_rejected_by_name_and_leaves_the_label_unknown(verified):
    edges = read_frame(verified / "comparison/ledgers/molecular_edges.parquet")
    edge = edges[edges.duplicated("malt90_row", keep=False) & edges["is_parent"]].iloc[0]
    rivals = set(edges["designation"][edges["malt90_row"] == edge["malt90_row"]]) - {edge["designation"]}
    (card,) = explain(verified, edge["designation"])
    (record,) = (record for record in card["molecular_records"] if record["row"] == edge["malt90_row"])
    assert record["outcome"] == f"rejected: also in reach of {', '.join(sorted(rivals))}"
    assert card["label"] == "unknown"
    assert {entry["state"].partition(":")[0] for entry in card["features"] if entry["view"] == "molecular"} == {
        "ambiguous"
    }


@pytest.mark.sweep
def test_the_text_is_marked_and_needs_only_the_base_install(own_report, awkward_ids):
    done = viewrank("explain", *awkward_ids, "--run", own_report.attempt, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "=== =1+1 (SIMULATED; not yet verified; gain supported) ===" in done.stdout
    assert done.stdout.count("Physical status  unknown") == len(awkward_ids)
    assert "\x07" not in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"scipy", "matplotlib", "jinja2", "astropy"}


def test_an_unknown_designation_gets_a_hint(own_report):
    assert "Did you mean `row123`?" in viewrank("explain", "ROW123", "--run", own_report.attempt, expect=2).stderr
