"""Ways to nudge a result that leave every file consistent. Each must show in the terminal, receipt and exit code."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

from checker.attempts import BRIEF, REGISTRATION, Attempt, held, sha256
from support import SMALL, read_frame, read_json, run
from viewrank_check.output import receipt
from viewrank_check.output.receipt import make_statement


def data_of(attempt):
    return Path(read_json(attempt.path / "attempt.json")["data"])


def as_published(monkeypatch, hashes):
    """Has the receipt take these for the published hashes, since the published arrays cannot be shipped."""

    def with_hashes(audit):
        audit.study = replace(audit.study, published={"sha256": hashes})
        return make_statement(audit)

    monkeypatch.setattr(receipt, "make_statement", with_hashes)


def test_invented_arrays_are_not_the_published_inputs(arrays_run, tmp_path, monkeypatch):
    attempt = Attempt.copy(arrays_run, tmp_path)
    text, predicate = attempt.told("--require", "published-inputs", expect=4)
    assert (predicate["verified"], predicate["unmet"]) == (True, ["published-inputs"])
    assert "features and labels were taken as given" in predicate["limits"][0]
    assert predicate["limits"][0] in "\n".join(text.splitlines()[:5])

    hashes = {path.name: sha256(path) for path in data_of(attempt).iterdir()}
    as_published(monkeypatch, hashes)
    attempt.told("--require", "published-inputs")
    attempt.told("--require", "published-inputs", "--without-inputs", expect=4)
    as_published(monkeypatch, hashes | {"splits.csv.gz": "0" * 64})
    attempt.told("--require", "published-inputs", expect=4)


def test_loosened_settings_are_listed(tmp_path):
    spec = "gates.min_gain = 0.0\ngates.min_positives = 99\nseeds.comparison = 7\nreview.fraction = 0.5"
    attempt = Attempt(run(SMALL / "data", tmp_path, "--only", "comparison", spec=spec))
    text, predicate = attempt.told("--require", "standard-rules", expect=4)
    assert [(each["key"], each["value"]) for each in predicate["loosened"]] == [
        ("gates.min_gain", 0),
        ("seeds.comparison", 7),
    ]
    assert "gates.min_gain is 0.0; the standard is 0.1" in text
    assert "REQUIRED BUT NOT MET: standard-rules" in text


def test_a_users_study_meets_the_standard_rules_until_it_loosens_one(own_run, standard_run, tmp_path):
    text, predicate = Attempt.copy(standard_run, tmp_path / "a").told("--require", "standard-rules")
    assert (predicate["loosened"], "Loosened" in text) == ([], False)
    text, _ = Attempt.copy(own_run, tmp_path / "b").told("--require", "standard-rules", expect=4)
    assert "bootstrap.draws is 1000; the standard is 1999" in text


def test_supplied_scores_are_said_to_be_taken_as_given(own_run, tmp_path):
    text, predicate = Attempt.copy(own_run, tmp_path).told("--require", "refitted", expect=4)
    [limit] = predicate["limits"]
    assert limit.startswith("The scores of rival were taken as given") and limit in text


@pytest.fixture
def other_data(tmp_path):
    """The small case in other bytes: one file has an empty gzip member added."""
    data = shutil.copytree(SMALL / "data", tmp_path / "data")
    with (data / "higal.csv.gz").open("ab") as file:
        file.write(bytes.fromhex("1f8b08000000000000030300" + "00" * 8))
    return data


def test_a_weaker_check_does_not_bury_a_failure(attempt, other_data):
    text, failed = attempt.told("--data", other_data, expect=1)
    assert (failed["checked_from"], failed["standing_failure"]) == ("raw_inputs", None)
    assert f"registered {sha256(SMALL / 'data/higal.csv.gz')}, now {sha256(other_data / 'higal.csv.gz')}" in text
    assert "expected" not in text
    [failure] = attempt.receipts()

    text, weaker = attempt.told("--without-inputs", "--require", "raw-inputs", expect=4)
    assert (weaker["verified"], weaker["standing_failure"]) == (True, failure.name)
    assert "A FAILURE STANDS" in text.splitlines()[0] and failure.name in text

    assert attempt.told()[1]["standing_failure"] is None
    assert attempt.told("--without-inputs")[0].startswith("VERIFIED")


def test_another_try_on_the_same_labels_is_named_and_is_not_prior(attempt, other_data):
    spec = attempt.spec.read_text()
    second = Attempt(run(other_data, attempt.out, "--only", "comparison", spec='name = "second-try"\n' + BRIEF))
    labelled = int((read_frame(attempt.path / "comparison/sources.parquet")["label"] >= 0).sum())
    verdict = read_json(attempt.path / "comparison/summary.json")["verdict"]

    text, predicate = second.told("--expect-registration", sha256(second.path / REGISTRATION))
    [first] = predicate["related_attempts"]
    assert (first["id"], first["when"], first["verdict"]) == (attempt.path.name, "earlier", verdict)
    assert first["shared_labels"] == labelled > 0
    assert f"unnamed-study: {verdict.replace('_', ' ')} (earlier attempt {attempt.path.name}" in text
    assert (predicate["registration"]["pinned"], predicate["registration"]["prior"]) == (True, False)
    assert f"The earlier attempt {attempt.path.name} reached a verdict" in text

    attempt.spec.write_text(spec)  # and publishing the first does not hide the second
    text, predicate = attempt.told("--expect-registration", sha256(attempt.path / REGISTRATION))
    assert [(other["name"], other["when"]) for other in predicate["related_attempts"]] == [("second-try", "later")]
    assert "second-try: " in text
    assert (predicate["earlier_attempts"], predicate["registration"]["prior"]) == ([], True)


def test_a_registration_that_names_earlier_runs_is_not_prior(attempt):
    name = "earlier-attempts.json"
    (attached := attempt.path / "registration/attached").mkdir(exist_ok=True)
    (attached / name).write_text("[]")
    with attempt.editing(REGISTRATION) as registration:
        registration["attached"][name] = sha256(attached / name)
    attempt.seal(after=REGISTRATION)
    text, predicate = attempt.told("--expect-registration", sha256(attempt.path / REGISTRATION))
    assert not predicate["registration"]["prior"]
    assert "made after a run on these labels" in text


def test_tied_directions_in_the_frozen_protocol_are_reported(arrays_run, tmp_path):
    data = shutil.copytree(data_of(Attempt(arrays_run)), tmp_path / "data", ignore=shutil.ignore_patterns("predict*"))
    with np.load(data / "features.npz") as archive:
        arrays = dict(archive)
    splits = pandas.read_csv(data / "splits.csv.gz")
    features = np.zeros_like(arrays["features"])
    for rows in splits.groupby(["train_0", "train_1"]).indices.values():  # a cross, whose two arms spread equally
        features[rows[: len(rows) // 4 * 4], :2] = np.tile([[1, 0], [-1, 0], [0, 1], [0, -1]], (len(rows) // 4, 1))
    np.savez(data / "features.npz", **arrays | {"features": features, "mask": np.isfinite(features)})
    attempt = Attempt(run(data, tmp_path / "out", "--only", "comparison", spec="embedding.rank = 1\n" + BRIEF))
    text, predicate = attempt.told()
    [limit] = [limit for limit in predicate["limits"] if "linear algebra" in limit]
    assert limit in text
    assert "linear algebra" not in Attempt.copy(arrays_run, tmp_path / "untied").told()[0]


def test_an_ablation_run_later_gives_both_studies(later_run, tmp_path):
    attempt = Attempt.copy(later_run, tmp_path)
    _, predicate = attempt.told("--require", "both-studies", "--expect-registration", sha256(later_run / REGISTRATION))
    assert "both-studies" in held(predicate)
    assert predicate["registration"]["prior"]  # the earlier attempt has the same registration
    [earlier] = predicate["earlier_attempts"]
    assert (earlier["id"], earlier["status"]) == (read_json(later_run / "origin.json")["id"], "finished")
