"""Each way of making a result look cleaner than it is shows on the page, in the terminal and in the bundle."""

import gzip
import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest

from support import ROOT, SMALL, check, newest, read_json, run, viewrank, write_spec
from synthetic import FROZEN
from viewrank.custody.receipts import current_receipt
from viewrank.custody.related import Objects
from viewrank.report.standing import standing_of

RAW, COPIES, SAVED = "raw_inputs", "imported_copies", "saved_arrays"


def state(attempt):
    return standing_of(str(attempt), attempt).state


def write_receipts(attempt, *checks):
    """In place of its own receipt, one for each change of that receipt's predicate, oldest first."""
    (path,) = (attempt.parent.parent / "receipts" / attempt.name).iterdir()
    statement = read_json(path)
    path.unlink()
    for number, change in enumerate(checks):
        predicate = statement["predicate"] | change(statement["predicate"])
        path.with_name(f"{number}.json").write_text(json.dumps(statement | {"predicate": predicate}))


def passed(start):
    return lambda own: {"checked_from": start, "scope": own["scope"] | {"raw-inputs": start == RAW}}


def failed(start):
    finding = {"code": "label", "stage": "cohort", "message": "a label differs"}
    return lambda own: {"checked_from": start, "verified": False, "verdict": None, "findings": [finding], "scope": {}}


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ([failed(RAW), passed(SAVED)], "check_failed"),
        ([failed(RAW), passed(COPIES), passed(SAVED)], "check_failed"),
        ([failed(RAW), failed(SAVED), passed(SAVED)], "check_failed"),
        ([passed(RAW), failed(None)], "check_failed"),
        ([failed(RAW), passed(RAW), passed(SAVED)], "verified"),
        ([failed(COPIES), passed(COPIES)], "verified"),
        ([failed(None), passed(SAVED)], "verified"),
    ],
)
def test_a_failure_stands_until_a_check_of_the_same_reach_passes(stored, checks, expected):
    write_receipts(stored, *checks)
    assert state(stored) == expected
    assert current_receipt(stored).verified == (expected == "verified")


def test_a_failure_is_buried_neither_by_checking_without_the_inputs_nor_by_touching_the_log(stored, report):
    out = stored.parent.parent
    with (out / "data/table.csv").open("a") as table:
        table.write("\n")
    check(stored, "--data", out / "data", expect=1)
    with (stored / "log.txt").open("a") as log:
        log.write("\n")
    check(stored, "--without-inputs")
    assert report(stored).says_first("a later check passed, but it did not go as far back")
    assert "Check failed" in viewrank("report", stored, "--bundle", out / "b.zip", expect=2).stderr
    assert (
        "no passing receipt" in viewrank("run", "--only", "ablation", "--from", stored, "--out", out, expect=2).stderr
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda own: failed(RAW)(own) | {"verified": True},
        lambda own: failed(RAW)(own) | {"scope": {"real-data": True}},
        lambda own: {"findings": failed(RAW)(own)["findings"]},
        lambda own: {"verified": False},
        lambda own: {"attempt": "another"},
        lambda own: {"verdict": "supported", "scope": own["scope"] | {"supported": True}},
        lambda own: {"scope": own["scope"] | {"supported": True}},
        lambda own: {"scope": own["scope"] | {"real-data": True}},
        lambda own: {"checked_from": SAVED},
        lambda own: {"simulated": None},
        lambda own: {"studies": {"comparison": "verified", "ablation": "not_checked"}},
    ],
)
def test_a_receipt_that_contradicts_itself_counts_for_nothing(stored, change):
    assert state(stored) == "verified"
    write_receipts(stored, change)
    assert state(stored) == "unverified"


@pytest.mark.parametrize(
    ("start", "words"), [(COPIES, "were not compared with the original files"), (SAVED, "were taken as given")]
)
def test_what_a_check_did_not_reach_is_beside_the_verdict_and_in_the_stamp(stored, report, start, words):
    write_receipts(stored, passed(start))
    made = report(stored)
    assert made.says_first(words)
    assert made.csv("review_lists/linear.csv")[0]["standing"].endswith("inputs taken as given")


def test_loosened_rules_are_listed_by_the_run_and_the_report(tmp_path, report):
    spec = write_spec(tmp_path, "gates.min_gain = 0\ngates.min_positives = 16\nseeds.comparison = 7")
    printed = viewrank("run", SMALL / "data", "--out", tmp_path, "--spec", spec, "--only", "comparison").stdout
    words = "support easier: gates.min_gain is 0 (standard: 0.1); seeds.comparison is 7 (standard: 20261012)."
    assert words in " ".join(printed.replace("`", "").split())
    made = report(newest(tmp_path))
    assert made.says_first(words)
    assert made.csv("tables/gains.csv")[0]["standing"].endswith("loosened rules; altered from the frozen study")


@pytest.mark.parametrize(
    ("name", "glon", "same"),
    [
        ("b", 359.9999 + 0.99 / 3600 - 360, True),
        ("b", 1.01 / 3600 - 0.0001, False),
        ("a", 0.99, True),
        ("a", 1.01, False),
    ],
)
def test_an_object_is_the_same_by_its_place_or_by_its_name_nearby(name, glon, same):
    own, other = Objects(["a"], np.array([359.9999]), np.zeros(1)), Objects([name], np.array([glon]), np.zeros(1))
    assert own.among(other, FROZEN.sky).tolist() == [same]


@pytest.mark.sweep
def test_a_later_try_is_hidden_neither_by_a_blank_line_nor_by_publishing_the_first(tmp_path, report):
    out = shutil.copytree(ROOT / "tests/system/stored/v1-frozen", tmp_path / "out")
    first, data = newest(out), shutil.copytree(out / "data", tmp_path / "data")
    assert "used more than once" not in report(first).page.text
    with next(data.glob("malt90*")).open("ab") as catalogue:
        catalogue.write(gzip.compress(b"\n") if catalogue.name.endswith(".gz") else b"\n")
    later = run(data, out, "--only", "comparison", spec='name = "second"\nreview.fraction = 0.2')
    made, counts = report(first, bundle=tmp_path / "b.zip"), read_json(first / "comparison/summary.json")["counts"]
    assert made.says_first("1 other attempt (1 later) reached a verdict on some of the same objects")
    with ZipFile(tmp_path / "b.zip") as bundle:
        (other,) = json.loads(bundle.read("other_attempts.json"))
        assert b"used more than once" in bundle.read("README.txt")
    assert (other["id"], other["name"]) == (later.name, "second")
    assert other["shared_labels"] == counts["positive"] + counts["negative"]

    check(later)
    shutil.rmtree(first)
    assert report(later).says_first("1 other attempt (1 earlier)")


@pytest.mark.sweep
def test_only_a_registration_made_before_any_verdict_is_called_prior(tmp_path, report):
    def registered_run(spec):
        options = (SMALL / "data", "--out", tmp_path, "--spec", write_spec(tmp_path, spec))
        registration = json.loads(viewrank("register", *options, "--json").stdout)
        viewrank("run", *options, "--only", "comparison", "--registration", registration["registration"])
        return newest(tmp_path), registration

    attempt, registration = registered_run("")
    check(attempt)
    assert "prior registration" not in report(attempt).first_screen
    check(attempt, "--expect-registration", registration["sha256"])
    shown = report(attempt).first_screen
    assert "matches a prior registration" in shown
    assert "Unless that hash was published beforehand" in shown

    second, late = registered_run("review.fraction = 0.2")
    assert (registration["labels_used_before"], late["labels_used_before"]) == (False, True)
    assert read_json(second / "registration/attached/earlier-attempts.json") == [attempt.name]
    shutil.rmtree(attempt)
    check(second, "--expect-registration", late["sha256"])
    assert "prior registration" not in report(second).first_screen


@pytest.mark.parametrize("name", ["review_lists/linear.csv", "follow_up/embedding.csv"])
@pytest.mark.sweep
def test_the_checker_passes_the_report_and_not_a_cut_list(copied, report, name):
    assert check(copied)["verified"]
    listing = copied.parent.parent / "reports" / copied.name / name
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:-1]))
    assert [finding["code"] for finding in check(copied, expect=1)["findings"]] == ["report"]
    assert "Move any list or page that you have cut" in report(copied).page.text


@pytest.mark.sweep
def test_the_checker_reads_a_users_awkward_report_as_it_was_meant(own_report, tmp_path):
    out = shutil.copytree(own_report.attempt.parent.parent, tmp_path / "out")
    assert check(newest(out))["verified"]
