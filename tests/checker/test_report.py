"""The report against its attempt (V13)."""

import csv
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from checker.attempts import Attempt
from viewrank_check.readout.report import PHRASES, Page, as_in_csv, as_in_votable, follow_up


@pytest.fixture(scope="module")
def reported_run(own_run, tmp_path_factory):
    attempt = Attempt.copy(own_run, tmp_path_factory.mktemp("reported"))
    attempt.command()
    attempt.report()
    return attempt.path


@pytest.fixture
def reported(reported_run, tmp_path):
    attempt = Attempt.copy(reported_run, tmp_path)
    return attempt, attempt.out / "reports" / attempt.path.name


def faults(attempt):
    return [finding["artifact"].split("/", 2)[2] for finding in attempt.findings()]


def rewrite(path, pattern, new, count=1):
    text, made = re.subn(pattern, new, path.read_text(), count=count, flags=re.DOTALL)
    assert made
    path.write_text(text)


@pytest.mark.sweep
def test_each_kind_of_change_is_found(reported):
    attempt, report = reported
    stated = Page(report / "report.html").verdict
    rewrite(report / "report.html", stated, next(other for other in PHRASES.values() if other != stated), count=0)
    rewrite(report / "review_lists/embedding.vot", "<TR>.*?</TR>", "")
    rewrite(report / "follow_up/embedding.csv", r"\n([^\n]*\n)\Z", r"\n\1\1")
    (report / "review_lists/linear.csv").unlink()
    (report / "follow_up/trees.vot").write_text("<VOTABLE>")
    changed = "review_lists/embedding.vot", "follow_up/embedding.csv", "review_lists/linear.csv", "follow_up/trees.vot"
    assert faults(attempt) == ["report.html", *changed]


@pytest.mark.sweep
def test_a_cut_review_list_fails_until_the_report_is_made_anew(reported):
    attempt, report = reported
    path = report / "review_lists/trees.csv"
    attempt.told()
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    text, predicate = attempt.told(expect=1)
    assert [(each["code"], each["stage"]) for each in predicate["findings"]] == [("report", "report")]
    assert "review_lists/trees.csv" in text and "lacks 1 of the selected rows" in text
    attempt.report()
    assert attempt.told()[1]["standing_failure"] is None


def test_a_list_may_be_sorted_annotated_and_saved_by_a_spreadsheet(reported):
    attempt, report = reported
    path = report / "review_lists/embedding.csv"
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["notes", *header], *(["a, b", *row] for row in rows[::-1]), []])
    assert faults(attempt) == []


def test_lists_without_a_page_are_a_finding_and_a_report_that_claims_nothing_is_not(reported):
    attempt, report = reported
    (report / "report.html").unlink()
    assert faults(attempt) == ["report.html"]
    shutil.rmtree(report / "review_lists")
    assert faults(attempt) == []


@pytest.mark.parametrize(
    ("html", "verdict"),
    [
        ("Gain supported <div id=verdict><div>No</div> gain\n demonstrated</div>", "No gain demonstrated"),
        ("<p id='verdict'>Nothing</p> Gain supported", None),
        ("<style>Gain supported</style><!-- Gain supported -->Insufficient evidence", "Insufficient evidence"),
        ("<![CDATA[ > Gain supported ]]> Insufficient evidence", "Gain supported"),
        ("<![odd]> Gain&#32;supported, not Insufficient evidence", "Gain supported"),
    ],
)
def test_the_verdict_that_a_page_states(tmp_path, html, verdict):
    (tmp_path / "page.html").write_text(html)
    assert Page(tmp_path / "page.html").verdict == verdict


def test_how_a_designation_is_spelt():
    assert [as_in_csv(name) for name in ("G1-2", "-1", " =x")] == ["G1-2", "'-1", "' =x"]
    assert as_in_votable("é\x01\t\n") == "é\\x01\\t\n"


def test_the_follow_up_list_goes_by_percentile_and_then_by_hash():
    # Fold 0 has the percentiles 12.5, 50, 50 and 87.5, fold 1 has 50, and fold 2 was not scored.
    scores, folds = np.array([1, 2, 2, 3, -9, np.nan]), np.array([0, 0, 0, 0, 1, 2])
    cohort = SimpleNamespace(splits=SimpleNamespace(fold=folds), labels=np.array([-1, -1, -1, 1, -1, -1]))
    assert follow_up(scores, cohort, np.array([0, 5, 3, 1, 4, 2]), 0.05).tolist() == [2, 4, 1, 0]


@pytest.mark.parametrize(("rows", "listed"), [(1000, 100), (2000, 140), (2001, 141)])
def test_the_length_of_a_follow_up_list(rows, listed):
    cohort = SimpleNamespace(splits=SimpleNamespace(fold=np.zeros(rows)), labels=np.full(rows, -1))
    assert len(follow_up(np.zeros(rows), cohort, np.arange(rows), 0.07)) == listed
