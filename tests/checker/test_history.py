"""Earlier receipts and neighbouring attempts, written by hand (V5, V8 to V10)."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from viewrank_check.custody import history
from viewrank_check.custody.standing import standing_failure
from viewrank_check.output.receipt import save

MANIFEST = "a" * 64
ARCSEC = 1 / 3600


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def receipt(passed, checked_from, manifest=MANIFEST, **changes):
    predicate = {
        "attempt": "one",
        "verified": passed,
        "studies": {"comparison": "verified" if passed else "failed", "ablation": "not_run"},
        "verdict": "supported" if passed else None,
        "simulated": False,
        "checked_from": checked_from,
        "scope": {"real-data": passed, "supported": passed, "raw-inputs": passed and checked_from == "raw_inputs"},
        "findings": [] if passed else [{"code": "label"}],
    }
    subject = [{"name": "run/manifest.json", "digest": {"sha256": manifest}}]
    return {"subject": subject, "predicateType": "urn:viewrank:receipt:v1", "predicate": predicate | changes}


@pytest.fixture
def standing(tmp_path):
    def after(*receipts, now=None):
        write_json(tmp_path / "runs/one/comparison/summary.json", {"verdict": "supported"})
        for number, document in enumerate(receipts):
            write_json(tmp_path / f"receipts/one/{number}.json", document)
        return standing_failure(tmp_path / "runs/one", tmp_path / "receipts/one", MANIFEST, now)

    return after


@pytest.mark.parametrize(
    ("failed", "passed", "stands"),
    [
        ("raw_inputs", "imported_copies", True),
        ("raw_inputs", "input_arrays", False),
        ("input_arrays", "saved_arrays", True),
        ("imported_copies", "imported_copies", False),
        ("imported_copies", "saved_arrays", True),
        ("saved_arrays", "saved_arrays", False),
        (None, "saved_arrays", False),
    ],
)
def test_a_failure_stands_until_a_check_of_its_reach_passes(standing, failed, passed, stands):
    expected = "0.json" if stands else None
    assert standing(receipt(False, failed)) == "0.json"
    assert standing(receipt(False, failed), now=passed) == expected
    assert standing(receipt(False, failed), receipt(True, passed)) == expected


def test_an_earlier_pass_clears_nothing(standing):
    assert standing(receipt(True, "raw_inputs"), receipt(False, "raw_inputs"), now="saved_arrays") == "1.json"


@pytest.mark.parametrize(
    "failure",
    [
        receipt(False, "raw_inputs", manifest="b" * 64),
        receipt(False, "raw_inputs", findings=[]),
        receipt(False, "raw_inputs", verdict="supported"),
        receipt(False, "raw_inputs", scope={"supported": True}),
        receipt(False, "raw_inputs", attempt="two"),
        [],
    ],
)
def test_a_failure_of_other_files_or_one_that_contradicts_itself_does_not_stand(standing, failure):
    assert standing(failure) is None


@pytest.mark.parametrize(
    "change",
    [
        {"attempt": "two"},
        {"findings": [{"code": "label"}]},
        {"verdict": None},
        {"studies": {"comparison": "failed", "ablation": "not_run"}},
        {"studies": {"comparison": "verified", "ablation": "not_checked"}},
        {"simulated": None},
        {"simulated": True},
        {"scope": {"real-data": True, "supported": True, "raw-inputs": False}},
        {"scope": {"real-data": True, "supported": False, "raw-inputs": True}},
        {"verdict": "no_gain_demonstrated", "scope": {"real-data": True, "supported": False, "raw-inputs": True}},
    ],
    ids=str,
)
def test_a_pass_that_contradicts_itself_clears_nothing(standing, change):
    assert standing(receipt(False, "raw_inputs"), receipt(True, "raw_inputs", **change)) == "0.json"


def test_the_newest_receipt_sorts_last_whatever_the_clock_says(tmp_path):
    (tmp_path / "notes.json").touch()
    names = [save("{}", tmp_path, datetime(year, 1, 2, tzinfo=UTC).isoformat()).name for year in (2030, 2020, 2031)]
    assert names == ["20300102T000000.000000Z.json", "20300102T000000.000001Z.json", "20310102T000000.000000Z.json"]


def attempt_with(folder, rows, inputs):
    """`rows` are each a designation, a longitude, a latitude and a label."""
    study = {"name": folder.name, "protocol_sha256": "", "inputs": [{"sha256": each} for each in inputs]}
    write_json(folder / "registration/registration.json", study)
    (folder / "comparison").mkdir()
    names, longitudes, latitudes, labels = zip(*rows, strict=True)
    positions = {"designation": names, "glon": longitudes, "glat": pa.array(latitudes, pa.float64())}
    parquet.write_table(pa.table(positions), folder / "comparison/positions.parquet")
    parquet.write_table(pa.table({"label": labels}), folder / "comparison/sources.parquet")
    return folder


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "BATCH_ROWS", 2)
    rows = [("a", 0.0, None, 1), ("b", 10.0, 0.0, -1), ("c", 20.0, 60.0, 0), ("d", 20.0, 60.0, 0)]
    return attempt_with(tmp_path / "1", rows, "xy")


@pytest.mark.parametrize(
    ("row", "shared"),
    [
        (("z", 360 - 0.99 * ARCSEC, 0.0, 0), 1),
        (("z", 360 - 1.01 * ARCSEC, 0.0, 0), 0),
        (("z", 20 + 1.98 * ARCSEC, 60.0, 1), 2),
        (("a", 0.0, 0.99, 1), 1),
        (("a", 0.0, 1.01, 1), 0),
        (("a", 0.0, 0.0, -1), 0),
        (("b", 10.0, 0.0, 1), 0),
    ],
)
def test_attempts_are_related_by_their_labelled_objects(own, row, shared):
    attempt_with(own.parent / "2", [("p", 90.0, 0.0, 1), ("q", 91.0, 0.0, -1), row], "z")
    assert [other.shared_labels for other in history.related_attempts(own)] == ([shared] if shared else [])


def test_the_same_inputs_relate_an_attempt_whose_tables_cannot_be_read(own):
    for name, inputs in (("0", "yx"), ("2", "x")):
        other = attempt_with(own.parent / name, [("a", 0.0, 0.0, 1)], inputs)
        (other / "comparison/positions.parquet").write_text("damaged")
    attempt_with(own.parent / "3", [("a", "east", 0.0, 1)], "z")
    (own.parent / "4").mkdir()
    assert history.related_attempts(own) == [history.Related("0", "0", "running", "", None, "earlier", 0)]
