"""The page says what the summaries say, for every kind of finished attempt."""

import gzip
import shlex
import shutil

import numpy as np
import pytest

from support import SMALL, check, command, read_frame, run, shared, viewrank
from viewrank.report.figures.comparison import drawn_endpoints, found_by_budget
from viewrank.report.results import load_results


def written(records, *keys, style=","):
    for key in keys:
        records = [record[key] for record in records]
    return ["n/a" if value is None else format(value, style) for value in records]


def test_the_first_screen_says_who_found_how_many_and_what_was_checked(verified_report):
    summary = verified_report.summary()
    found, (low, high) = {own["name"]: own["recovered"] for own in summary["methods"]}, summary["interval"]
    best, reviews = max(summary["differences"], key=found.get), summary["methods"][0]["reviews"]
    for words in (
        f"The embedding found {found['embedding']} of {summary['counts']['positive']} positives in {reviews} reviews.",
        f"The best baseline, {best}, found {found[best]}.",
        f"gain of {summary['endpoint']:+.3f} (95% interval {low:+.3f} to {high:+.3f})",
        summary["verdict"].replace("_", " ").capitalize(),
        "Verified. An independent program rebuilt this result from the original files.",
    ):
        assert verified_report.says_first(words)
    assert verified_report.says_first(f"behind {best}") == (found["embedding"] < found[best])
    assert f"{summary['counts']['requested']:,} dust clumps" in verified_report.first_screen
    assert "Departures from the published program" in verified_report.page.text


def test_a_users_report_names_its_label_and_nothing_of_the_frozen_study(own_report):
    summary, first = own_report.summary(), own_report.first_screen
    assert "An object is positive if its kind is yes, and negative if it is no." in first
    assert summary["verdict"] == "supported"
    assert own_report.says_first("Gain supported")
    assert 'trained on "<b>nothing</b>"' in first
    assert "given 3 features, in the views one (2) and two (1)" in first
    assert f"{summary['blocks']['count']} blocks" in own_report.page.text
    assert own_report.page.column("gains", "Interval from") == written(summary["leads"], "interval", 0, style="+.3f")
    for path in own_report.folder.rglob("*.*"):
        assert not any(word in path.read_bytes() for word in (b"frozen", b"Departures", b"published")), path


def test_a_transformed_value_never_bears_its_columns_name(own_report, verified_report, stored, report):
    assert set(own_report.page.column("covariates", "Feature")) == {"log10(mass)"}
    assert {row["feature"] for row in own_report.csv("tables/covariates.csv")} == {"log10(mass)"}
    assert sum(name.startswith("log10(mass): ") for name in own_report.page.column("strata", "Subset")) == 2
    assert {"log10(mass / solMass)", "temperature [K]"} <= set(verified_report.page.column("covariates", "Feature"))
    assert "An earlier release made this attempt" in report(stored).first_screen


def test_the_budget_curve_passes_through_each_methods_count(own_report, verified_report):
    for made in (own_report, verified_report):
        results, counts = load_results(made.attempt), made.summary()["counts"]
        for method in made.summary()["methods"]:
            curve = dict(zip(*found_by_budget(results, method["name"]), strict=True))
            assert curve[method["reviews"]] == method["recovered"]
            assert curve[counts["positive"] + counts["negative"]] == counts["positive"]


def test_each_baselines_interval_comes_from_the_saved_draws(verified_report):
    sources, saved = (
        read_frame(verified_report.attempt / "comparison/sources.parquet"),
        np.load(verified_report.attempt / "comparison/draws.npz"),
    )
    with saved:
        tiles = (
            sources[sources["label"] == 1].groupby("tile").sum(numeric_only=True).reindex(saved["tiles"], fill_value=0)
        )
        drawn = {name: own.to_numpy()[saved["draws"]].sum(axis=1) for name, own in tiles.items()}
    for row in verified_report.csv("tables/gains.csv"):
        kept = drawn["label"] > 0
        gains = (drawn["review_embedding"] - drawn[f"review_{row['baseline']}"])[kept] / drawn["label"][kept]
        limits = [float(row["interval_from"]), float(row["interval_to"])]
        np.testing.assert_allclose(limits, np.quantile(gains, [0.025, 0.975]), atol=1e-12)


@pytest.mark.sweep
def test_the_pages_commands_work_on_this_attempt_in_any_output_folder(stored, report):
    out, page = stored.parent.parent, report(stored).folder / "report.html"
    (out / "runs" / "29990101T000000.000000Z").mkdir()
    lines = [shlex.split(part.partition("</pre>")[0]) for part in page.read_text().split("<pre>")[1:]]
    assert [line[:2] for line in lines][::2] == [["viewrank", "explain"], ["viewrank", "report"]]
    for program, *words in lines:
        data = ["--data", "data"] if program == "viewrank-check" else []  # the stored inputs have moved
        assert stored.name in command(program.replace("-", "_"), *words, *data, cwd=out).stdout


def test_whatever_the_run_warned_of_is_beside_the_verdict(tmp_path, report):
    data = shutil.copytree(SMALL / "data", tmp_path / "data")
    for path in data.glob("*wise*"):
        header = gzip.decompress(path.read_bytes()).splitlines(keepends=True)[0]
        path.write_bytes(gzip.compress(header))
    made = report(run(data, tmp_path, "--only", "comparison"))
    assert made.says_first("allwise has a header and no rows")
    assert made.says_first("neowise has a header and no rows")
    assert "this attempt holds the comparison alone" in made.page.text


@pytest.mark.sweep
def test_a_leak_supplied_scores_and_weak_baselines_are_beside_the_verdict(tmp_path, run_table, report):
    candidate = '''[candidate]\nscores = { name = "mine", value = "z" }\ntrained_on = "nothing"'''
    attempt = run_table(tmp_path, "--only", "comparison", candidate=candidate, separation=50)
    made = report(attempt)
    assert made.says_first("The scores of embedding were taken as given.")
    assert made.says_first("The baselines do little better than chance")
    assert made.says_first("told almost perfectly by mine (AUC 1.0000)")
    assert made.csv("tables/gains.csv")[0]["standing"].endswith("scores taken as given; likely leak")


def test_the_comparisons_tables_hold_its_summarys_numbers(verified_report):
    summary, column = verified_report.summary(), verified_report.page.column
    assert column("adequacy", "Value") == written(summary["adequacy"], "value")
    assert column("adequacy", "Limit") == written(summary["adequacy"], "limit")
    assert column("recovery", "Positive") == written(summary["methods"], "recovered")
    assert column("recovery", "Recovery") == written(summary["methods"], "recovery", style=".3f")
    assert column("gains", "Embedding's gain") == [f"{lead:+.3f}" for lead in summary["differences"].values()]
    assert column("folds", "Held-out unknown") == written(summary["folds"], "held_out", "unknown")
    assert column("folds", "Too near to train") == written(summary["folds"], "buffered")
    assert column("covariates", "Mean") == written(summary["covariates"], "mean", style=".5g")
    strata = [own for own in summary["strata"] if own["counts"]["requested"]]
    for place, name in enumerate(written(summary["methods"], "name", style="")):
        assert column("strata", name) == written(strata, "methods", place, "recovered")
        assert column("strata_reviews", name) == written(strata, "methods", place, "all_reviews")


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
    assert len(verified_report.figures) == len(list(verified_report.folder.glob("figures/*.pdf"))) == 10
    assert (verified_report.folder / "report.html").stat().st_size < 2_000_000


def test_a_users_study_is_marked_everywhere_and_its_text_stays_text(own_report, awkward_ids):
    stamp, page = "SIMULATED; not yet verified; gain supported", own_report.page
    assert not {"script", "b", "i", "u"} & {tag for tag, _ in page.tags}
    for text in (*awkward_ids[:4], "Is <img src=x onerror=alert(1)> found?", "<i>a made-up class</i>", stamp):
        assert text in page.text
    assert len(own_report.figures) == 5
    assert all(stamp in svg and r"my $\frac{ &lt;b&gt;星&lt;/b&gt; $" in svg for svg in own_report.figures)
    assert all(stamp.encode() in pdf.read_bytes() for pdf in own_report.folder.glob("figures/*.pdf"))
    assert all(stamp in path.read_text() for path in own_report.folder.rglob("*.tex"))
    for path in own_report.folder.rglob("*.csv"):
        assert {row["standing"] for row in own_report.csv(path)} == {stamp}


@pytest.mark.sweep
def test_with_insufficient_evidence_each_file_says_so_and_no_tile_without_a_model_shows_0(tmp_path, report):
    attempt = run(SMALL / "data", tmp_path, "--only", "comparison", spec="gates.min_training_positives = 22")
    made = report(attempt, figures=True)
    summary = made.summary()
    assert {fold["invalid"] for fold in summary["folds"]} == {None, "too_few_labels"}
    assert made.says_first("These counts support no conclusion.")
    assert "invalid: too few labels" in made.page.column("folds", "State")
    assert b"not yet verified; insufficient evidence" in (made.folder / "figures/gains.pdf").read_bytes()
    unscored = {str(tile["tile"]) for tile in summary["tiles"] if tile["counts"]["unscored"]}
    shown = {row["Tile"]: row["embedding"] == "n/a" for row in made.page.table("tiles")}
    assert shown == {tile: tile in unscored for tile in shown}
    assert set(shown.values()) == {True, False}

    # The histogram is of the very draws that gave the interval, also when some positives have no score.
    endpoints = drawn_endpoints(load_results(attempt))
    assert len(endpoints) == summary["bootstrap"]["retained"]
    np.testing.assert_allclose(np.quantile(endpoints, [0.025, 0.975]), summary["interval"], atol=1e-12)


@pytest.mark.sweep
def test_with_no_model_nothing_is_shown_as_zero(tmp_path, run_table, report):
    made = report(run_table(tmp_path, settings="gates.min_training_positives = 1000\n"), "row9", figures=True)
    assert set(made.page.column("recovery", "Positive") + made.page.column("ranks", "Rank in fold")) == {"n/a"}
    assert {path.stem for path in made.folder.glob("figures/*")} == {"coverage", "sky", "separations"}
    assert made.csv("review_lists/embedding.csv") == made.csv("follow_up/embedding.csv") == []
    assert check(made.attempt)["verified"]


@pytest.mark.sweep
def test_the_comparison_alone_and_then_an_ablation_run_later(tmp_path, report):
    first = run(SMALL / "data", tmp_path, "--only", "comparison")
    check(first)
    alone = report(first)
    assert {"both-studies": "no"}.items() <= {row["Scope"]: row["Holds"] for row in alone.page.table("scope")}.items()
    assert len(list(alone.folder.glob("review_lists/*.csv"))) == len(alone.summary()["methods"])

    viewrank("run", "--only", "ablation", "--from", first, "--out", tmp_path)
    later = report(max(first.parent.iterdir()))
    assert f"The ablation was run later, on the saved comparison of attempt {first.name}" in later.page.text
    assert "used more than once" not in later.page.text


@pytest.mark.sweep
def test_arrays_that_are_not_the_published_ones_are_said_to_be_taken_as_given(tmp_path, report):
    made = report(run(shared("cases/published-format/data"), tmp_path, "--only", "comparison"))
    assert made.page.column("saved_predictions", "Within") == ["yes"] * len(made.summary()["methods"])
    assert made.says_first("taken as given, from saved arrays. These are not the published study's files.")
    assert made.csv("tables/gains.csv")[0]["standing"].endswith("inputs taken as given")
    assert "ra" not in made.csv("review_lists/linear.csv")[0]
