"""Tables that would flatter a method, and surroundings that would trip a run."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord

from support import SMALL, check, command, newest, read_json, run, viewrank, write_spec
from synthetic import table_study

COMPARISON = "--only", "comparison"
SPEC = """
[table]
id = "name"
ra = "ra"
dec = "dec"
label = { column = "label", positive = [1], negative = [0], role = "simulated" }
views.only = ["x", "y"]
"""


def table(folder, size=600, **columns):
    """Simulated. The first tenth of the rows, and of the IDs, are the positives."""
    random, label = np.random.default_rng(0), (np.arange(size) < size // 10).astype(int)
    plain = {"ra": random.uniform(0, 360, size), "dec": random.uniform(-60, 60, size), "label": label}
    plain |= {"x": label + random.normal(size=size), "y": random.normal(size=size)}
    frame = pd.DataFrame({"name": [f"SIM{row:04}" for row in range(size)], **plain}).assign(**columns)
    frame.to_csv(folder / "table.csv", index=False)
    return frame


def test_a_field_at_the_pole_keeps_its_buffer_on_the_sky(tmp_path):
    frame = table(tmp_path, dec=90 - np.sqrt(np.random.default_rng(1).random(600)))
    attempt = run(tmp_path / "table.csv", tmp_path, *COMPARISON, spec="splits.buffer_deg = 0.05" + SPEC)
    splits, sky = pd.read_csv(attempt / "registration/splits.csv.gz"), SkyCoord(frame.ra, frame.dec, unit="deg")
    for fold in range(5):
        training, held_out = sky[splits[f"train_{fold}"] == 1], sky[splits.fold == fold]
        assert 0.05 < training[:, None].separation(held_out).deg.min() < 0.06


def test_constant_scores_gain_nothing_from_ids_that_sort_by_class(tmp_path):
    table(tmp_path, flat=1.0)
    spec = SPEC + '[candidate]\nscores = "flat"\ntrained_on = "nothing"'
    printed = viewrank("run", tmp_path / "table.csv", "--spec", write_spec(tmp_path, spec), "--out", tmp_path).stdout
    found, reviews = re.search(r"found (\d+) of 60 positives in (\d+) reviews", " ".join(printed.split())).groups()
    assert int(reviews) >= 30
    assert int(found) <= 8  # 3 by chance, give or take 1.6; in the order of the IDs, all 30


@pytest.mark.parametrize(
    ("copy", "by"), [(lambda rows: 3.0 - rows.label, "value"), (lambda rows: rows.x.where(rows.label == 1), "presence")]
)
def test_a_feature_that_copies_the_label_is_named_beside_the_verdict(tmp_path, copy, by):
    table(tmp_path, y=copy)
    options = "--spec", write_spec(tmp_path, SPEC), "--out", tmp_path
    printed = viewrank("run", tmp_path / "table.csv", *options, *COMPARISON).stdout
    assert re.search(r"Caution:.*`y`.*leak|Caution:.*leak.*`y`", " ".join(printed.split()))
    leaks = read_json(newest(tmp_path) / "comparison/summary.json")["likely_leaks"]
    assert [(leak["feature"], leak["by"]) for leak in leaks] == [("y", by)]


def test_an_attempt_dated_in_the_future_does_not_hide_a_later_failure(small_run, tmp_path):
    shutil.copytree(small_run, future := tmp_path / "runs" / "29990101T000000.000000Z")
    viewrank("run", "nowhere", "--out", tmp_path, expect=2)
    assert newest(tmp_path) > future
    assert "nowhere" in command("viewrank_check", "--out", tmp_path, expect=1).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8(tmp_path):
    table(tmp_path)
    odd = (tmp_path / "table.csv").rename(tmp_path / "caf\udce9.csv")
    assert check(run(odd, tmp_path, *COMPARISON, spec=SPEC), "--data", odd)["verified"]


@pytest.mark.sweep
@pytest.mark.parametrize("streams", ["closed", "broken", "full"])
def test_a_run_completes_with_nowhere_to_print(tmp_path, streams):
    unread, pipe = os.pipe()
    os.close(unread)
    redirection = {"closed": ">&- 2>&-", "broken": "", "full": ">/dev/full 2>&1"}[streams]
    words = [sys.executable, "-m", "viewrank", "run", SMALL / "data", "--out", tmp_path, "--spec", write_spec(tmp_path)]
    done = subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *words], stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert done.returncode == 0
    assert check(newest(tmp_path))["verified"]


def limited_to(mib):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (mib * 2**20,) * 2)


def test_too_little_address_space_is_a_breach(tmp_path):
    attempt = run(SMALL / "data", tmp_path, preexec_fn=limited_to(300), expect=3)
    assert "ulimit -v" in read_json(attempt / "attempt.json")["reason"]


@pytest.mark.sweep
@pytest.mark.parametrize("mib", [1030, 1200, 1500])
def test_address_space_that_may_run_out_later_never_crashes_a_run(tmp_path, mib):
    path, spec = table_study(tmp_path, 1, 3, size=4000)
    words = ["run", path, "--spec", write_spec(tmp_path, spec), "--out", tmp_path, *COMPARISON]
    done = subprocess.run([sys.executable, "-m", "viewrank", *words], preexec_fn=limited_to(mib), timeout=300)
    assert done.returncode in (0, 3)


def test_one_refusal_names_every_budget_that_is_too_small_and_inspect_agrees(tmp_path):
    table(tmp_path)
    tight = ["memory_mib", "comparison.seconds", "ablation.output_mib"]
    spec = "".join(f"budgets.{key} = {value}\n" for key, value in zip(tight, [100, 0.001, 0.001], strict=True)) + SPEC
    attempt = run(tmp_path / "table.csv", tmp_path, spec=spec, expect=3)
    remedies = re.findall(r"`(budgets\.(\S+) = \d+)`", read_json(attempt / "attempt.json")["reason"])
    assert [key for _, key in remedies] == tight
    assert not (attempt / "comparison").exists()

    inspected = viewrank("inspect", tmp_path / "table.csv", "--spec", tmp_path / "study.toml", "--json").stdout
    assert sum(not row["fits"] for row in json.loads(inspected)["forecasts"]) == len(tight)
    run(tmp_path / "table.csv", tmp_path, spec="".join(f"{line}\n" for line, _ in remedies) + SPEC)


def test_the_frozen_study_keeps_to_one_cpu(tmp_path):
    assert "--jobs" in read_json(run(SMALL / "data", tmp_path, "--jobs", 2, expect=2) / "attempt.json")["reason"]
