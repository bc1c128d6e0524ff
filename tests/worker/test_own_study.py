import json
import re
import runpy
import warnings

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

from own_tables import source_of
from support import ROOT, check, read_frame, read_json, run, shared, viewrank, write_spec
from synthetic import FROZEN, table_study
from viewrank.errors import InputError
from viewrank.spec import load_spec

EXAMPLE = ROOT / "examples" / "own-table"
LENSES = ROOT / "examples" / "own-catalogues"


def test_the_tutorial_from_separate_catalogues_to_a_verified_result(tmp_path):
    data, text = LENSES / "data", (LENSES / "trained.toml").read_text()
    options = ("--spec", write_spec(tmp_path, text), "--out", tmp_path)
    printed = viewrank("inspect", data, *options).stdout
    assert "SIMULATED data. 1,500 requested rows" in printed
    assert re.search(r"images +1,425 +1,425 +95.0% +by key", printed)
    assert re.search(r"images.trained\[0\] and 7( more)? +embedding +1,425 +95.0% +75 absent", printed)
    registered = json.loads(viewrank("register", data, "--json", *options).stdout)
    attempt = run(data, tmp_path, "--registration", registered["registration"], "--only", "comparison", spec=text)
    receipt = check(attempt, "--expect-registration", registered["sha256"])
    assert (receipt["verified"], receipt["simulated"], receipt["verdict"]) == (True, True, "supported")


def test_the_examples_untrained_embedding_is_not_supported(tmp_path):
    attempt = run(LENSES / "data", tmp_path, "--only", "comparison", spec=(LENSES / "untrained.toml").read_text())
    summary = read_json(attempt / "comparison/summary.json")
    assert (summary["verdict"], summary["reason"]) == ("no_gain_demonstrated", "behind")


def test_the_example_is_what_its_script_writes(tmp_path):
    runpy.run_path(ROOT / "scripts/make_example.py")["write_example"](tmp_path)
    for name in ("galaxies.csv", "optical.csv", "infrared.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name), pd.read_csv(LENSES / "data" / name))
    with np.load(tmp_path / "images.npz") as made, np.load(LENSES / "data/images.npz") as kept:
        assert {name: made[name].tolist() for name in made} == {name: kept[name].tolist() for name in kept}


@pytest.mark.sweep
def test_a_lone_table_from_inspect_to_a_verified_result(tmp_path):
    table, text = EXAMPLE / "cores.csv", (EXAMPLE / "study.toml").read_text()
    options = ("--spec", write_spec(tmp_path, text), "--out", tmp_path)
    assert "SIMULATED data. 1,200 requested rows" in viewrank("inspect", table, *options).stdout
    assumed = ("--positives", 40, "--negatives", 360, "--simulations", 20)
    assert "40/360" in viewrank("power", table, *assumed, *options).stdout
    registered = json.loads(viewrank("register", table, "--json", *options).stdout)
    attempt = run(EXAMPLE, tmp_path, "--registration", registered["registration"], spec=text)
    receipt = check(attempt, "--expect-registration", registered["sha256"])
    assert (receipt["verified"], receipt["simulated"], receipt["scope"]["frozen-study"]) == (True, True, False)
    assert read_json(attempt / "comparison/summary.json")["study"]["name"] == "simulated-outflows"


def test_init_writes_a_spec_that_runs_once_it_is_filled_in(tmp_path):
    spec = tmp_path / "mine.toml"
    viewrank("init", EXAMPLE / "cores.csv", "--spec", spec)
    assert "already exists" in viewrank("init", EXAMPLE / "cores.csv", "--spec", spec, expect=2).stderr
    with pytest.raises(InputError, match="FILL IN"):
        load_spec(spec)
    choices = iter(["outflow", "yes", "no", "simulated", "mass"])
    spec.write_text(
        re.sub(r'(?m)(= \[?)"FILL IN[^"]*"', lambda match: f'{match[1]}"{next(choices)}"', spec.read_text())
    )
    table = load_spec(spec).protocol.table
    assert (table.id, table.longitude, table.latitude) == ("name", "glon", "glat")
    assert check(run(EXAMPLE, tmp_path, "--only", "comparison", spec=spec.read_text()))["verified"]


def test_the_frozen_features_as_a_table_give_the_same_cohort(small_run, tmp_path):
    rows = pd.concat(
        [read_frame(small_run / f"comparison/{name}.parquet") for name in ("features", "sources", "positions")], axis=1
    )
    rows.loc[:, ~rows.columns.duplicated()].sample(frac=1, random_state=0).to_csv(tmp_path / "table.csv", index=False)
    spec = (
        f'[table]\nid = "designation"\nlongitude = "glon"\ngroups = ["group"]\nbypass = {list(FROZEN.bypass)}\n'
        'label = { column = "label", positive = [1], negative = [0], role = "simulated" }\n[table.views]\n'
    ) + "".join(f"{view.name} = {[feature.name for feature in view.features]}\n" for view in FROZEN.views)
    source = source_of(tmp_path / "table.csv", write_spec(tmp_path, spec))
    assert np.array_equal(source.measure().features, rows[FROZEN.feature_names], equal_nan=True)
    assert (source.labels().tolist(), source.population.group_names()) == (list(rows.label), list(rows.group))


@pytest.mark.sweep
@pytest.mark.parametrize(("views", "features", "folds", "width"), [(1, 3, 3, 10), (6, 200, 10, 10), (2, 6, 7, 15)])
def test_studies_of_other_shapes_run_verify_and_keep_the_buffer_across_zero(tmp_path, views, features, folds, width):
    table, spec = table_study(tmp_path, views, features, folds, width)
    attempt = run(table, tmp_path, *["--only", "comparison"] * (features > 100), spec=spec)
    assert check(attempt)["verdict"] != "insufficient_evidence"
    splits, longitude = pd.read_csv(attempt / "registration/splits.csv.gz"), pd.read_csv(table).l.to_numpy()
    near = np.abs((longitude[:, None] - longitude + 180) % 360 - 180) <= 1  # rows 0 and 1 are, across zero
    for fold in range(folds):
        assert np.array_equal(splits[f"train_{fold}"], ~near[splits.fold == fold].any(axis=0))


@pytest.mark.sweep
def test_a_real_table_of_dust_ammonia_and_gas(tmp_path):
    with warnings.catch_warnings(action="ignore"):  # about VizieR's units
        dust = Table.read(shared("real/files/atlasgal_clumps.vot")).to_pandas()
    lines = ["hcop_ii", "n2hp_ii", "hcop_fwhm"]
    gas = pd.read_csv(shared("real/atlasgal-malt90/data/malt90.csv"), usecols=["ag_name", "sio_D", *lines])
    gas = gas[gas.ag_name.str.endswith("_S")].assign(Clump=lambda frame: frame.ag_name.str[:-2])
    table = dust.assign(glon=dust.Clump.str[4:11].astype(float)).merge(gas, on="Clump", how="left")
    table.to_csv(tmp_path / "table.csv", index=False)
    spec = """
        [table]
        id = "Clump"
        longitude = "glon"
        bypass = ["Tdust"]
        label = { column = "sio_D", positive = ["Y"], negative = ["N"], role = "SiO detected by MALT90" }
        views.dust = ["Tdust", "logMclump", "logNH2"]
        views.ammonia = ["NH3LW"]
        views.gas = [
            { column = "hcop_ii", transform = "ln" },
            { column = "n2hp_ii", transform = "ln" },
            { column = "hcop_fwhm", transform = "ln" },
        ]
    """
    attempt = run(tmp_path / "table.csv", tmp_path, "--only", "comparison", spec=spec)
    receipt = check(attempt)
    assert (receipt["scope"]["real-data"], receipt["verdict"]) == (True, "no_gain_demonstrated")
    assert read_json(attempt / "comparison/summary.json")["counts"]["requested"] == len(dust)


def test_a_study_too_large_for_its_budget_is_refused_before_any_fitting(tmp_path):
    table, spec = table_study(tmp_path, 1, 3, size=12_000)
    attempt = run(table, tmp_path, spec="budgets.memory_mib = 220\n" + spec, expect=3)
    assert re.search(r"memory_mib = \d+", read_json(attempt / "attempt.json")["reason"])
    assert not (attempt / "comparison").exists()


def rescaled(tmp_path, factor):
    table, spec = table_study(tmp_path, 2, 4)
    frame = pd.read_csv(table)
    frame.assign(f0=frame.f0 * factor, f3=(frame.f3 + 9) * factor).to_csv(table, index=False)
    return table, spec


@pytest.mark.sweep
@pytest.mark.parametrize("factor", [1e-7, np.pi * 1e33])
def test_features_in_very_small_or_large_units_verify(tmp_path, factor):
    table, spec = rescaled(tmp_path, factor)
    assert check(run(table, tmp_path, spec=spec))["verified"]


def test_a_feature_too_small_to_be_scaled_is_refused(tmp_path):
    table, spec = rescaled(tmp_path, 1e-9)
    with pytest.raises(InputError, match="feature `f0`: its interquartile range"):
        source_of(table, write_spec(tmp_path, spec)).measure()


AWKWARD = """
[table]
file = "table.csv"
id = "ID"
ra = "ra"
dec = "dec"
groups = ["near.cloud", { column = "host", missing_values = [0] }]
forbidden = ["secret*"]
missing_values = [-99.9]
bypass = ["CUT"]
label = { positive_if = "known.z > 1 and known.how != 'guess'", negative_if = "not matched(known)", role = "simulated" }
views.a = [{ name = "cut", value = "ln(`B-V`) / x ** 2", where = "missing(near.e) or near.e < 0.5" }, "near.y"]
views.b = [{ name = "seen", value = "matched(near) + (0 < hosts.v[1] <= 1)" }, "hosts.M_*"]
[join.near]
longitude = "l"
latitude = "b"
radius_arcsec = 3
id = "name"
[join.hosts]
key = "k"
on = "host"
missing_keys = [0]
[join.known]
key = "id"
[candidate]
embedding = [{ column = "hosts.v", transform = "asinh", where = "x > -2" }]
ranker = "logistic"
trained_on = "nothing"
[baselines.rival]
scores = { name = "minus_x", value = "-x" }
trained_on = "nothing"
"""


def test_the_checker_rebuilds_an_awkward_cohort(tmp_path):
    (data := tmp_path / "data").mkdir()
    random, size = np.random.default_rng(0), 400
    ids, sky = (
        10**17 + np.arange(size),
        SkyCoord(random.uniform(0, 360, size), random.uniform(-90, 90, size), unit="deg"),
    )
    x, colour = random.normal(size=(2, size)).round(2)
    host = np.where(random.random(size) < 0.2, 0, random.integers(1, 900, size))
    table = {"id": ids, "ra": sky.ra.deg, "dec": sky.dec.deg, "x": x, "B-V": colour + 1, "host": host, "secret_1": 1}
    pd.DataFrame(table).to_csv(data / "table.csv", index=False)
    near = sky.galactic[random.integers(0, size, 500)]  # with twins, and with rivals
    columns = {"l": near.l.deg, "b": near.b.deg + random.choice([0, 0, 2, 4], 500) / -3600 * np.sign(near.b.deg)}
    columns |= {"y": random.choice([1.5, 2.5, -99.9, np.nan], 500), "e": random.choice(["0.1", "0.9", "-", ""], 500)}
    pd.DataFrame(columns | {"name": range(500), "cloud": random.integers(1, 400, 500)}).to_csv(data / "near.csv")
    vectors = random.normal(size=(3, 700, 3)).astype(np.float32)
    np.savez(data / "hosts.npz", k=np.arange(700), v=vectors[0], m_1=vectors[1], m_2=vectors[2, :, 0])
    known = {"id": ids[:120], "z": random.uniform(0, 3, 120), "how": random.choice(["Guess", "line", "line"], 120)}
    pd.DataFrame(known).to_parquet(data / "known.parquet")
    attempt = run(data, tmp_path, "--only", "comparison", spec=AWKWARD)
    assert check(attempt)["verified"]
    reasons = read_frame(attempt / "comparison/features.parquet").filter(like="reason_")
    assert np.unique(reasons).tolist() == [0, 1, 2, 3, 4]
