"""The page says what the summaries say, for every kind of finished attempt."""

import base64

import numpy as np

from support import SMALL, check, run, shared, viewrank
from viewrank.report.figures.comparison import drawn_endpoints
from viewrank.report.results import load_results
from viewrank.report.standing import standing_of


def figures(report):
    sources = [attributes["src"] for tag, attributes in report.page.tags if tag == "img"]
    return [base64.b64decode(source.partition(",")[2]).decode() for source in sources]


def written(records, *keys, style=","):
    for key in keys:
        records = [record[key] for record in records]
    return ["n/a" if value is None else format(value, style) for value in records]


def test_the_first_screen_has_the_verdict_and_its_numbers(verified_report):
    summary, text = verified_report.summary(), verified_report.page.text.partition("The comparison")[0]
    low, high = summary["interval"]
    for expected in (
        summary["study"]["question"],
        "Verified.",
        summary["verdict"].replace("_", " ").capitalize(),
        f"Endpoint{summary['endpoint']:+.3f}",
        f"95% interval{low:+.3f} to {high:+.3f}",
        f"Gate{summary['gate']['min_gain']:+.3f}",
        f"Attainable{summary['attainable']['endpoint']:+.3f}",
        "the frozen study",
    ):
        assert expected in text
    assert "not the frozen study" not in text.lower()


def test_the_comparisons_tables_hold_its_summarys_numbers(verified_report):
    summary, column = verified_report.summary(), verified_report.page.column
    assert column("adequacy", "Value") == written(summary["adequacy"], "value")
    assert column("adequacy", "Limit") == written(summary["adequacy"], "limit")
    assert column("recovery", "Positive") == written(summary["methods"], "recovered")
    assert column("recovery", "Recovery") == written(summary["methods"], "recovery", style=".3f")
    assert column("recovery", "Candidate's lead")[1:3] == [f"{lead:+.3f}" for lead in summary["differences"].values()]
    assert column("folds", "Held-out unknown") == written(summary["folds"], "held_out", "unknown")
    assert column("folds", "Buffered rows") == written(summary["folds"], "buffered")
    assert column("covariates", "Mean") == written(summary["covariates"], "mean", style=".5g")
    for place, name in enumerate(written(summary["methods"], "name", style="")):
        assert column("strata", name) == written(summary["strata"], "methods", place, "recovered")
        assert column("strata_reviews", name) == written(summary["strata"], "methods", place, "all_reviews")


def test_the_ablations_tables_hold_its_summarys_numbers_in_order(verified_report):
    summary, column = verified_report.summary("ablation"), verified_report.page.column
    methods, clauses = summary["methods"], [clause for own in summary["diagnosis"] for clause in own["clauses"]]
    assert column("contrasts", "Method") == written(methods, "name", style="")
    assert column("contrasts", "Difference") == written(methods, "difference", style="+.3f")
    assert column("contrasts", "Interval from") == written(methods, "interval", 0, style="+.3f")
    assert column("contrasts", "Interval to") == written(methods, "interval", 1, style="+.3f")
    assert column("discrimination", "Held-out AUC") == written(methods, "macro", "test_auc", style=".3f")
    assert column("discrimination", "Training AP") == written(methods, "macro", "train_ap", style=".3f")
    assert column("review_load", "Unknown") == written(methods, "load", "all_unknown")
    assert column("review_load", "Negative") == written(methods, "load", "all_negative")
    assert column("diagnosis", "Met") == ["yes" if clause["met"] else "no" for clause in clauses]
    assert list(map(float, column("diagnosis", "Value"))) == [round(clause["value"], 3) for clause in clauses]
    exported = verified_report.csv("tables/discrimination.csv")
    assert [float(row["held_out_auc"]) for row in exported] == [method["macro"]["test_auc"] for method in methods]


def test_every_caveat_is_shown_and_every_link_leads_somewhere(verified_report):
    for caveat in verified_report.summary()["caveats"] + verified_report.summary("ablation")["caveats"]:
        assert caveat["text"] in verified_report.page.text
    anchors = {f"#{attributes.get('id')}" for _, attributes in verified_report.page.tags}
    links = [attributes["href"] for tag, attributes in verified_report.page.tags if tag == "a"]
    assert links
    assert [link for link in links if link not in anchors and not (verified_report.folder / link).is_file()] == []
    assert len(figures(verified_report)) == len(list(verified_report.folder.glob("figures/*.pdf"))) == 9


def test_a_users_study_is_marked_everywhere_and_its_text_stays_text(own_report, awkward_ids):
    stamp, page = "SIMULATED; not yet verified; not the frozen study", own_report.page
    assert "· the frozen study" not in page.text
    assert not {"script", "b", "i", "u"} & {tag for tag, _ in page.tags}
    for text in (*awkward_ids[:4], "Is <img src=x onerror=alert(1)> found?", "<i>a made-up class</i>", stamp):
        assert text in page.text
    assert len(figures(own_report)) == 9
    assert all(stamp in svg and r"my $\frac{ &lt;b&gt;星&lt;/b&gt; $" in svg for svg in figures(own_report))
    assert all(stamp.encode() in pdf.read_bytes() for pdf in own_report.folder.glob("figures/*.pdf"))
    for path in own_report.folder.rglob("*.csv"):
        assert {row["standing"] for row in own_report.csv(path)} == {stamp}


def test_invalid_folds_give_insufficient_evidence_and_an_earlier_readout_is_disclosed(copied, report):
    out = copied.parent.parent
    made = report(run(SMALL / "data", out, spec="gates.min_training_positives = 22"))
    summary = made.summary()
    assert {fold["invalid"] for fold in summary["folds"]} == {None, "too_few_labels"}
    assert "Insufficient evidence" in made.page.text
    assert "support no conclusion" in made.page.text
    assert "invalid: too few labels" in made.page.column("folds", "State")
    assert any("invalid point" in svg for svg in figures(made))

    assert "These labels had been read before." in made.page.text
    (other,) = made.page.table("other_attempts")
    assert (other["Attempt"], other["When"], other["Spec"]) == (copied.name, "earlier", "DIFFERENT")

    # The histogram is of the very draws that gave the interval, also when some positives have no score.
    endpoints = drawn_endpoints(load_results(standing_of(None, out)))
    assert len(endpoints) == summary["bootstrap"]["retained"]
    np.testing.assert_allclose(np.quantile(endpoints, [0.025, 0.975]), summary["interval"], atol=1e-12)


def test_with_no_labels_nothing_is_shown_as_zero_or_negative(tmp_path, run_table, report):
    made = report(run_table(tmp_path, kinds=[""]), "--card", "row7")
    assert "Endpointn/a" in made.page.text
    assert "Labelunknown" in made.page.text
    assert set(made.page.column("ranks", "Rank in tile")) == {"n/a"}
    assert {path.stem for path in made.folder.glob("figures/*")} == {"coverage", "sky"}
    assert made.csv("review_lists/embedding.csv") == []


def test_the_comparison_alone_and_then_an_ablation_run_later(tmp_path, report):
    first = run(SMALL / "data", tmp_path, "--only", "comparison")
    check(first)
    alone = report(first)
    assert "this attempt holds the comparison alone" in alone.page.text
    assert {"both-studies": "no"}.items() <= {row["Scope"]: row["Holds"] for row in alone.page.table("scope")}.items()
    assert len(list(alone.folder.glob("review_lists/*.csv"))) == len(alone.summary()["methods"])

    viewrank("run", "--only", "ablation", "--from", first, "--out", tmp_path)
    later = report(max(first.parent.iterdir()))
    assert f"The ablation was run later, on the saved comparison of attempt {first.name}" in later.page.text
    assert "read before" not in later.page.text


def test_saved_arrays_are_set_beside_their_predictions(tmp_path, report):
    made = report(run(shared("cases/published-format/data"), tmp_path, "--only", "comparison"))
    assert made.page.column("saved_predictions", "Within") == ["yes"] * len(made.summary()["methods"])
    assert "The files are not those of the published study" in made.page.text
    assert "ra" not in made.csv("review_lists/linear.csv")[0]
