"""The command as a pipeline sees it: exit codes, gates, receipts and JUnit reports."""

import csv
import gzip
import json
import re
import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import jsonschema
import pytest

from checker.attempts import BRIEF, REGISTRATION, SCHEMA, Attempt, held, sha256
from support import ROOT, SMALL, command, read_json, run
from viewrank_check import guard
from viewrank_check.custody import archives
from viewrank_check.findings import Code
from viewrank_check.output.receipt import _scope
from viewrank_check.spec.study import load_study


def predicate_of(attempt, *words, expect=0):
    return attempt.told(*words, expect=expect)[1]


def junit_outcomes(path):
    return {case.get("name"): case[0].tag for case in ElementTree.parse(path).iter("testcase") if len(case)}


def test_the_small_case_is_verified_and_its_receipt_names_all_that_was_checked(small_run, tmp_path):
    attempt = Attempt.copy(small_run, tmp_path)
    receipt = json.loads(attempt.command("--json").stdout)
    jsonschema.validate(receipt, SCHEMA)
    subjects = {subject["name"]: subject["digest"]["sha256"] for subject in receipt["subject"]}
    assert subjects == (
        {f"run/{name}": sha256(attempt.path / name) for name in attempt.files()}
        | {f"data/{path.name}": sha256(path) for path in (SMALL / "data").iterdir()}
        | {f"spec/{path.name}": sha256(path) for path in (attempt.path / "registration/specs").iterdir()}
    )
    predicate = receipt["predicate"]
    assert predicate["studies"] == {"comparison": "verified", "ablation": "verified"}
    assert predicate["verdict"] == read_json(attempt.path / "comparison/summary.json")["verdict"]
    assert held(predicate) == {"real-data", "raw-inputs", "frozen-study", "both-studies", "standard-rules", "refitted"}


def test_without_inputs(attempt):
    predicate = predicate_of(attempt, "--without-inputs", "--require", "raw-inputs", expect=4)
    assert (predicate["verified"], predicate["checked_from"]) == (True, "saved_arrays")
    assert "comparison/ledgers/" in predicate["worker_reported"]


def test_saved_arrays_and_only_the_comparison(arrays_run, tmp_path):
    predicate = predicate_of(Attempt.copy(arrays_run, tmp_path))
    assert (predicate["checked_from"], predicate["studies"]["ablation"]) == ("input_arrays", "not_run")
    assert held(predicate) == {"real-data", "refitted"}


def test_an_origin_that_is_not_beside_the_attempt_is_declared_unconfirmed(later_run, tmp_path):
    attempt = Attempt.copy(later_run, tmp_path)
    shutil.rmtree(attempt.path.parent / read_json(later_run / "origin.json")["id"])
    assert any(note.startswith("origin.json: id") for note in predicate_of(attempt)["worker_reported"])


@pytest.mark.sweep
def test_an_imported_copy_binds_its_originals(tmp_path):
    (data := tmp_path / "data").mkdir()
    for path in (SMALL / "data").iterdir():
        with gzip.open(path, "rt") as source, (data / path.stem).open("w", newline="") as target:
            csv.writer(target, delimiter=";").writerows(csv.reader(source))
    attempt = Attempt(run(data, tmp_path / "out", "--only", "comparison", spec=BRIEF))
    assert predicate_of(attempt)["checked_from"] == "raw_inputs"
    with (data / "higal.csv").open("a") as file:
        file.write("\n")
    assert [(f["code"], f["artifact"]) for f in attempt.findings()] == [("input-changed", "original/higal.csv")]


def test_a_users_study(standard_run, tmp_path):
    text, predicate = Attempt.copy(standard_run, tmp_path).told()
    assert "SIMULATED" in text.splitlines()[0]
    assert text.splitlines()[1] == "An independent program rebuilt the comparison from the original files."
    assert held(predicate) - {"supported"} == {"raw-inputs", "standard-rules", "refitted"}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("memory_mib", 1, "the peak memory of controls is over its budget"),
        ("combined_output_mib", 0.001, "the size of the attempt is over its budget"),
        ("cumulative_seconds", 5001, "budgets.cumulative_seconds differs"),
        ("reserve_gib", 1e-9, "budgets.reserve_gib differs"),
    ],
)
def test_a_users_study_is_held_to_the_budgets_in_force(own_run, tmp_path, key, value, message):
    attempt = Attempt.copy(own_run, tmp_path)
    with attempt.editing("attempt.json") as record:
        record["budgets"][key] = value
    assert attempt.findings()[0]["message"] == message


def test_insufficient_evidence_is_verified_as_such(tmp_path):
    attempt = Attempt(run(SMALL / "data", tmp_path, spec="gates.min_training_positives = 25"))
    assert any(fold["invalid"] for fold in read_json(attempt.path / "comparison/summary.json")["folds"])
    assert predicate_of(attempt)["verdict"] == "insufficient_evidence"


def test_the_newest_attempt_is_checked_even_if_it_failed(attempt, tmp_path):
    run(tmp_path / "nowhere", attempt.out, expect=2)
    done = command("viewrank_check", "--out", attempt.out, "--spec", attempt.spec, expect=1)
    assert "NOT VERIFIED" in done.stdout
    assert "attempt-failed" in done.stdout


def test_an_unfinished_attempt_has_no_verdict_and_no_scope(attempt):
    with attempt.editing("attempt.json") as record:
        record["status"] = "running"
    predicate = predicate_of(attempt, "--require", "real-data", expect=1)
    assert [finding["code"] for finding in predicate["findings"]] == ["attempt-unfinished"]
    assert (predicate["verdict"], held(predicate)) == (None, set())


def test_the_attempts_own_copy_of_a_spec_is_not_trusted(attempt):
    assert "spec-needed" in command("viewrank_check", attempt.path, expect=1).stdout
    attempt.spec.write_text("gates.min_gain = 0.5\n" + attempt.spec.read_text())
    assert set(attempt.codes()) == {"spec-mismatch"}


@pytest.mark.parametrize(
    "words",
    [
        ["--data", ""],
        ["--data"],
        ["--unknown"],
        ["--data", "nowhere"],
        ["--data", ".", "--without-inputs"],
        ["--spec", "nowhere.toml"],
        ["--require", "luck"],
        ["--expect-registration", "abc"],
    ],
    ids=" ".join,
)
def test_bad_usage_exits_2_without_a_receipt(attempt, words):
    report = attempt.out / "junit.xml"
    report.write_text("<testsuites/>")  # an earlier check's
    assert attempt.command(*words, "--junit", report, expect=2, cwd=attempt.out).stderr
    assert junit_outcomes(report) == {"check": "error"}
    assert not (attempt.out / "receipts").exists()


def test_help_writes_no_junit_report(tmp_path):
    command("viewrank_check", "--junit", tmp_path / "junit.xml", "--help", expect=0)
    assert not (tmp_path / "junit.xml").exists()


@pytest.mark.parametrize("text", ["kernel.ridge = 2.0", "splits.folds = 1", 'name = "FILL IN"', "["])
def test_a_bad_spec_exits_2(attempt, text):
    attempt.spec.write_text(text)
    assert attempt.check() == (2, None)


def test_a_later_data_option_wins(attempt, tmp_path):
    assert attempt.codes("--data", tmp_path / "nowhere", "--data", SMALL / "data") == []
    assert attempt.codes("--data", SMALL / "data", "--data", tmp_path) == ["input-refused"]


def test_the_checkers_own_budget(attempt, monkeypatch):
    monkeypatch.setattr(guard, "peak_bytes", lambda: 2**40)
    assert attempt.check() == (3, None)


@pytest.mark.parametrize("error", [AttributeError, TypeError, KeyError, ImportError, RuntimeError])
def test_an_internal_error_while_decoding_is_not_a_finding(attempt, tmp_path, monkeypatch, error):
    def broken(*_):
        raise error("a fault in the checker")

    monkeypatch.setattr(archives, "read_values", broken)
    assert attempt.check("--junit", tmp_path / "junit.xml") == (70, None)
    assert junit_outcomes(tmp_path / "junit.xml") == {"check": "error"}
    assert not (attempt.out / "receipts").exists()


def test_require(attempt, tmp_path):
    assert predicate_of(attempt, "--require", "real-data,raw-inputs")["unmet"] == []
    words = "--require", "real-data,frozen-study", "--require", "published-population", "--junit", tmp_path / "j.xml"
    predicate = predicate_of(attempt, *words, expect=4)
    assert (predicate["verified"], predicate["unmet"]) == (True, ["frozen-study", "published-population"])
    assert junit_outcomes(tmp_path / "j.xml") == dict.fromkeys(predicate["unmet"], "failure")


@pytest.mark.parametrize(("simulated", "holds"), [(False, True), (True, False), (None, False)])
def test_the_published_population_needs_rows_that_are_not_simulated(simulated, holds):
    study = load_study(None)
    audit = SimpleNamespace(study=study, counts=study.protocol.published_population, simulated=simulated, verified=True)
    audit.checked_from = audit.has_ablation = audit.verdict = audit.loosened = None
    assert _scope(audit)["published-population"] is holds


def test_expect_registration(attempt):
    assert not predicate_of(attempt)["registration"]["pinned"]
    assert predicate_of(attempt, "--expect-registration", sha256(attempt.path / REGISTRATION))["registration"]["pinned"]
    assert attempt.codes("--expect-registration", "0" * 64) == ["registration-pin"]


def test_junit_names_the_failed_stage(attempt, tmp_path):
    report = tmp_path / "reports/junit.xml"
    predicate_of(attempt, "--junit", report)
    assert junit_outcomes(report) == {}
    with attempt.editing("comparison/summary.json") as summary:
        summary["verdict"] = "\x1b<supported>"
    attempt.seal()
    predicate = predicate_of(attempt, "--junit", report, expect=1)
    assert predicate["studies"] == {"comparison": "failed", "ablation": "not_checked"}
    assert junit_outcomes(report) == {"readout": "failure", "ablation": "skipped", "report": "skipped"}


def test_earlier_receipts_are_kept_and_the_attempt_is_untouched(attempt):
    before = {name: sha256(attempt.path / name) for name in attempt.files()}
    printed = [attempt.check(*words)[1] for words in ([], ["--expect-registration", "0" * 64], [])]
    assert [read_json(path) for path in sorted((attempt.out / "receipts" / attempt.path.name).iterdir())] == printed
    assert {name: sha256(attempt.path / name) for name in attempt.files()} == before


def test_a_moved_attempt_is_verified(attempt, tmp_path):
    moved = shutil.move(attempt.out, tmp_path / "moved")
    assert Attempt(moved / "runs" / attempt.path.name).codes() == []


def test_the_manual_and_the_schema_list_every_code():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| ([A-Z]\d+) \| (.*) \|$", (ROOT / "docs/checker.md").read_text(), re.MULTILINE
    )
    assert rows == [(code.slug, code.clause, code.meaning) for code in Code]
    assert SCHEMA["$defs"]["Finding"]["properties"]["code"]["enum"] == [code.slug for code in Code]
