"""'Verified' is said only of files that a passing receipt matches, and any failure stops claims."""

import json
import shutil
import sys

import pytest

from support import SMALL, check, read_json, run, viewrank
from viewrank.errors import InputError
from viewrank.io.files import sha256_of
from viewrank.report.standing import standing_of
from viewrank.report.writing import make_report


def edit(path, **changes):
    path.write_text(json.dumps(read_json(path) | changes))


def reseal(attempt):
    """Makes the manifest agree with files that were altered."""
    files = {name: sha256_of(attempt / name) for name in read_json(attempt / "manifest.json")["files"]}
    edit(attempt / "manifest.json", files=files)
    edit(attempt / "attempt.json", manifest_sha256=sha256_of(attempt / "manifest.json"))


def receipts(attempt):
    return attempt.parent.parent / "receipts" / attempt.name


def assert_no_claim(report):
    text = report.page.text
    assert "no result to report" in text
    assert not any(words in text for words in ("Verified", "Gain supported", "No gain demonstrated", "embedding found"))
    assert not [
        path for path in report.folder.rglob("*.*") if path.parent.name in ("figures", "review_lists", "follow_up")
    ]


@pytest.mark.parametrize(
    ("alter", "state", "reason"),
    [
        (lambda run: None, "verified", None),
        (lambda run: shutil.rmtree(receipts(run)), "unverified", None),
        (lambda run: next(receipts(run).iterdir()).write_text("{"), "unverified", None),
        (lambda run: (run / "log.txt").write_text("edited"), "stale", "log.txt was changed"),
        (lambda run: (run / "notes.txt").touch(), "altered", "notes.txt was added"),
        (lambda run: (run / "ablation/draws.npz").unlink(), "altered", "ablation/draws.npz is missing"),
        (lambda run: (run / "manifest.json").unlink(), "altered", "manifest.json is missing or damaged"),
        (lambda run: (run / "attempt.json").write_bytes(b"\xff"), "unreadable", "attempt.json is damaged"),
        (lambda run: (run / "attempt.json").unlink(), "cut_off", None),
        (lambda run: edit(run / "attempt.json", status="running"), "cut_off", None),
    ],
)
def test_the_standing_follows_the_files_as_they_are_now(copied, alter, state, reason):
    alter(copied)
    standing = standing_of(None, copied.parent.parent)
    assert (standing.state, standing.reasons) == (state, [reason] if reason else [])


def test_a_stale_receipt_is_not_verified_and_the_page_says_why(copied, report):
    (copied / "log.txt").write_text("edited")
    text = report(copied).page.text
    assert "Not verified." in text
    assert "log.txt was changed" in text
    assert "Verified" not in text
    assert "What the check showed" not in text


def test_an_altered_verdict_replaces_the_earlier_report_but_not_the_users_files(copied, report):
    notes = copied.parent.parent / "reports" / copied.name / "tables" / "my_notes.csv"
    notes.write_text("mine")
    edit(copied / "comparison/summary.json", verdict="supported")
    made = report(copied, "anything")
    assert_no_claim(made)
    assert "comparison/summary.json was changed" in made.page.text
    assert notes.read_text() == "mine"


def test_a_failed_check_shows_its_findings_and_no_result(copied, report):
    edit(copied / "comparison/summary.json", endpoint=0.5)
    reseal(copied)
    findings = check(copied, expect=1)["findings"]
    made = report(copied)
    assert_no_claim(made)
    assert "Check failed." in made.page.text
    assert made.page.column("findings", "Message") == [finding["message"] for finding in findings]
    assert "Check failed" in viewrank("explain", "x", "--run", copied, expect=2).stderr


@pytest.mark.parametrize("name", ["ablation/sources.parquet", "comparison/summary.json"])
@pytest.mark.sweep
def test_a_damaged_file_behind_a_matching_manifest_gets_a_page_too(copied, report, name):
    (copied / name).write_text("damaged")
    reseal(copied)
    made = report(copied)
    assert_no_claim(made)
    assert f"cannot read {name}" in made.page.text


def test_a_changed_input_is_shown_as_registered_and_now(stored, report):
    table = stored.parent.parent / "data" / "table.csv"
    registered = sha256_of(table)
    table.write_text(table.read_text() + "\n")
    check(stored, "--data", table.parent, expect=1)
    assert f"registered {registered}, now {sha256_of(table)}" in report(stored).first_screen

    receipt = max(receipts(stored).iterdir())
    predicate = read_json(receipt)["predicate"]
    predicate["findings"][0] |= {"found": "before", "expected": "after"}  # as the first release wrote it
    edit(receipt, predicate=predicate)
    assert report(stored).page.column("findings", "Details") == ["file data/table.csv; registered before; now after"]


def test_a_study_cannot_pass_as_frozen_by_editing_its_records(own_report, tmp_path, report):
    attempt = shutil.copytree(own_report.attempt, tmp_path / "runs" / own_report.attempt.name)
    edit(attempt / "registration/registration.json", frozen=True)
    reseal(attempt)
    made = report(attempt)
    assert_no_claim(made)
    assert "· the frozen study" not in made.page.text


def test_the_newest_attempt_is_reported_even_if_it_failed(copied, report):
    out = copied.parent.parent
    failed = run(SMALL / "nowhere", out, expect=2)
    printed = json.loads(viewrank("report", "--out", out, "--json").stdout)
    assert (printed["attempt"], printed["state"], printed["verified"]) == (str(failed), "failed", False)
    made = report(failed)
    assert_no_claim(made)
    assert read_json(failed / "attempt.json")["reason"] in made.page.text


@pytest.mark.sweep
def test_without_a_home_the_report_is_the_same_and_only_reports_are_written(copied, verified_report, tmp_path):
    out, scratch = copied.parent.parent, tmp_path / "scratch"
    shutil.rmtree(out / "reports")
    scratch.mkdir()
    before = set(tmp_path.rglob("*"))
    homeless = {"HOME": str(tmp_path / "none"), "TMPDIR": str(scratch), "MPLCONFIGDIR": ""}
    assert viewrank("report", "--out", out, env=homeless).stderr == ""
    assert all(path.is_relative_to(out / "reports") for path in set(tmp_path.rglob("*")) - before)
    assert (out / "reports" / copied.name / "SHA256SUMS").read_text() == (
        verified_report.folder / "SHA256SUMS"
    ).read_text()


def test_bad_usage_is_refused_with_a_remedy(copied, tmp_path):
    assert "holds no attempt" in viewrank("report", "--out", tmp_path / "empty", expect=2).stderr
    assert "at most 20 cards, not 21" in viewrank("report", copied, "--card", *range(21), expect=2).stderr
    assert "`0` is not among the" in viewrank("report", copied, "--card", *range(20), expect=2).stderr


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"needs matplotlib\. In the checkout, run: pip install '\.\[report\]'"):
        make_report(None, tmp_path)
