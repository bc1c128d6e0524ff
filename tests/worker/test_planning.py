"""`inspect`, `power` and `simulate`."""

import json

import numpy as np
import pandas as pd
import pytest

from own_cohorts import own_protocol
from support import SMALL, check, newest, read_json, viewrank, write_spec
from synthetic import FROZEN, record, write_survey
from viewrank.io.files import files_in, sha256_of
from viewrank.study.power import Assumed, chances, plain_tiles


def test_inspect_foretells_the_run(small_run, tmp_path):
    found = json.loads(viewrank("inspect", SMALL / "data", "--json", "--spec", write_spec(tmp_path)).stdout)
    summary = read_json(small_run / "comparison/summary.json")
    assert found["screens"] == read_json(small_run / "comparison/ledgers/screens.json")
    assert [(fold["held_out"], fold["buffered"]) for fold in found["folds"]] == [
        (fold["held_out"]["requested"], fold["buffered"]) for fold in summary["folds"]
    ]
    assert [view["rows"] for view in found["coverage"]] == [
        s["counts"]["requested"] for s in summary["strata"] if s["level"] == "present"
    ]
    assert all(forecast["fits"] for forecast in found["forecasts"])


def test_inspect_says_what_will_not_fit(tmp_path):
    spec = write_spec(tmp_path, "budgets.ablation.output_mib = 0.01")
    assert "may not fit: ablation output" in viewrank("inspect", SMALL / "data", "--spec", spec).stdout


def test_inspect_and_power_read_no_label(tmp_path):
    data = write_survey(tmp_path, malt90=[record()])
    (data / "malt90.csv").write_bytes((data / "malt90.csv").read_bytes().replace(b",N\r", b",\xff\r"))
    printed = viewrank("inspect", data).stdout
    assert "has the temporal view" in printed
    assert "insufficient evidence" in printed
    power = json.loads(
        viewrank("power", data, "--positives", 30, "--negatives", 200, "--simulations", 5, "--json").stdout
    )
    assert power["scenarios"][0]["insufficient_evidence"]["estimate"] == 1  # there is one tile


def first_row(tiles, auc, protocol=FROZEN, spread="even", baseline=0.8):
    setting = Assumed(
        plain_tiles(tiles, 5), 27, 235, [baseline] * len(protocol.named("baseline")), spread, np.arange(tiles)
    )
    return chances(setting, auc, 0.5, protocol, 1000, seed=0)


def test_power_at_the_published_size():
    assert first_row(8, 0.8).supported.estimate < 0.05
    strong = first_row(8, 0.99)
    assert strong.supported.estimate > 0.9
    assert 0.003 < strong.supported.error < 0.01


@pytest.mark.parametrize("tiles", [4, 5])
def test_power_shows_that_few_tiles_give_too_much_false_support(tiles):
    chance = first_row(tiles, 0.8).false_support
    assert chance.estimate - 2 * chance.error > 0.025  # which is what a 95% interval promises


@pytest.mark.parametrize("spread", ["even", "clustered"])
def test_under_a_users_rules_false_support_stays_within_its_promise(spread):
    assert first_row(100, 0.8, own_protocol({"x": 1}), spread).false_support.estimate <= 0.025


def test_by_default_power_shows_clustered_labels_and_strong_baselines():
    words = "--tiles", 8, "--positives", 27, "--negatives", 235, "--auc", 0.99, "--simulations", 100, "--json"
    rows = json.loads(viewrank("power", *words).stdout)["scenarios"][:6]
    chance = {(row["labels"], row["baseline_aucs"][0]): row["supported"]["estimate"] for row in rows}
    assert list(chance) == [(spread, auc) for auc in (0.8, 0.95, 0.99) for spread in ("even", "clustered")]
    assert chance["even", 0.8] > 0.85 > chance["clustered", 0.8] > chance["clustered", 0.99]


def test_power_like_a_pilot_has_its_labels_and_baselines(small_run):
    power = json.loads(viewrank("power", "--like", small_run, "--auc", 0.5, "--simulations", 30, "--json").stdout)
    pilot, first = read_json(small_run / "ablation/summary.json"), power["scenarios"][0]
    assert (first["positives"], first["labels"], first["supported"]["estimate"]) == (
        pilot["counts"]["positive"],
        "pilot",
        0,
    )
    assert first["baseline_aucs"] == pytest.approx([method["macro"]["test_auc"] for method in pilot["methods"][1:3]])


def test_power_says_when_the_gate_is_out_of_reach():
    """Eight reviews can never recover a tenth of 120 positives."""
    printed = viewrank("power", "--per-tile", *["15:5"] * 8, "--baseline-auc", 0.8, "--simulations", 20).stdout
    assert "the gate cannot be reached" in printed
    assert [line.split()[:2] for line in printed.splitlines() if "+/-" in line] == [
        ["120/40", "5%"], ["240/80", "5%"], ["480/160", "5%"], ["120/40", "10%"], ["120/40", "20%"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--positives 3", "either DATA or --tiles"),
        ("--per-tile 3", "positives:negatives"),
        ("--per-tile 0:9", "at least one positive"),
        ("--per-tile 3:9 --auc 1", "below 1"),
        ("--positives 3 --negatives 9 --tiles 37", "1 to 36"),
    ],
)
def test_power_refuses_what_it_cannot_simulate(words, complaint):
    assert complaint in viewrank("power", *words.split(), expect=2).stderr


def test_simulation_is_seeded_and_overwrites_nothing(tmp_path):
    def simulated(name, seed):
        viewrank("simulate", tmp_path / name, "--scale", 0.02, "--seed", seed)
        return [sha256_of(path) for path in files_in(tmp_path / name).values()]

    assert simulated("a", 1) == simulated("b", 1) != simulated("c", 2)
    assert pd.read_csv(tmp_path / "a/higal.csv").designation.str.startswith("SIM").all()
    assert "nothing is overwritten" in viewrank("simulate", tmp_path / "a", expect=2).stderr


@pytest.mark.sweep
def test_without_data_the_full_simulated_survey_is_made_once_run_and_verified(tmp_path):
    options = ("--out", tmp_path, "--spec", write_spec(tmp_path))
    assert "SIMULATED data" in viewrank("run", *options).stdout
    receipt, counts = check(newest(tmp_path)), read_json(newest(tmp_path) / "comparison/summary.json")["counts"]
    assert (receipt["verified"], receipt["simulated"], receipt["scope"]["real-data"]) == (True, True, False)
    assert (counts["requested"], counts["positive"], counts["negative"]) == (19_328, 27, 235)

    made = (tmp_path / "inputs/simulated/neowise.csv").stat().st_mtime_ns
    viewrank("inspect", *options)
    assert (tmp_path / "inputs/simulated/neowise.csv").stat().st_mtime_ns == made
    (tmp_path / "inputs/simulated/neowise.csv").unlink()  # 113 MB
