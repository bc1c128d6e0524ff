"""`inspect`, `power` and `simulate`."""

import json

import pandas as pd
import pytest

from support import SMALL, check, newest, read_json, viewrank, write_spec
from synthetic import FROZEN, record, write_survey
from viewrank.io.files import files_in, sha256_of
from viewrank.study.power import Assumptions, Placement, power_table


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


def first_row(placement, auc, simulations=1000):
    return next(power_table(placement, Assumptions(auc, [0.8, 0.8], 0.5), FROZEN, simulations, seed=0))


def test_power_at_the_published_size():
    placement = Placement.over_tiles(8, 27, 235, 5)
    assert first_row(placement, 0.8).supported.estimate < 0.05
    strong = first_row(placement, 0.99)
    assert strong.supported.estimate > 0.9
    assert 0.003 < strong.supported.error < 0.01


@pytest.mark.parametrize("tiles", [4, 5])
def test_power_shows_that_few_tiles_give_too_much_false_support(tiles):
    assert first_row(Placement.over_tiles(tiles, 27, 235, 5), 0.8).false_support.estimate > 0.05


def test_power_says_when_the_gate_is_out_of_reach():
    """Eight reviews can never recover a tenth of 120 positives."""
    printed = viewrank("power", "--per-tile", *["15:5"] * 8, "--simulations", 20).stdout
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
