import shutil

import numpy as np
import pyarrow.parquet as parquet
import pytest

from checker import own_study
from checker.attempts import BRIEF, Attempt
from support import SMALL, newest, run, viewrank, write_spec
from viewrank_check import guard


@pytest.fixture(autouse=True)
def _leave_out_pytests_memory(monkeypatch):
    """A check made in this process would be charged for all that earlier tests used."""
    monkeypatch.setattr(guard, "peak_bytes", lambda: 0)
    monkeypatch.setattr(guard, "resident_bytes", lambda: 0)


@pytest.fixture(scope="session")
def brief_run(tmp_path_factory):
    return run(SMALL / "data", tmp_path_factory.mktemp("brief"), spec=BRIEF)


@pytest.fixture(scope="session")
def arrays_run(brief_run, tmp_path_factory):
    """A run on the brief run's own features, splits and scores, given as saved arrays."""
    data = tmp_path_factory.mktemp("arrays")
    features, sources = (
        parquet.read_table(brief_run / f"comparison/{name}.parquet") for name in ("features", "sources")
    )
    names = [name.removeprefix("mask_") for name in features.column_names if name.startswith("mask_")]
    values = np.column_stack([features[name] for name in names])
    columns = {"proxy": sources["label"], "tiles": sources["tile"], "folds": sources["fold"]}
    np.savez(data / "features.npz", features=values, mask=np.isfinite(values), **columns)
    scores = [sources[name] for name in sources.column_names if name.startswith("score_")]
    np.savez(data / "predictions.npz", scores=np.column_stack(scores))
    shutil.copy(brief_run / "registration/splits.csv.gz", data)
    return run(data, tmp_path_factory.mktemp("from_arrays"), "--only", "comparison", spec=BRIEF)


@pytest.fixture(scope="session")
def later_run(tmp_path_factory):
    """An ablation run later, beside the attempt that it follows."""
    out = tmp_path_factory.mktemp("later")
    first = Attempt(run(SMALL / "data", out, "--only", "comparison", spec=BRIEF))
    first.command()
    viewrank("run", "--only", "ablation", "--from", first.path, "--out", out, "--spec", first.spec)
    return newest(out)


@pytest.fixture
def attempt(brief_run, tmp_path):
    return Attempt.copy(brief_run, tmp_path)


@pytest.fixture(scope="session")
def own_data(tmp_path_factory):
    return own_study.write_data(tmp_path_factory.mktemp("own_data"))


@pytest.fixture(scope="session")
def own_run(own_data, tmp_path_factory):
    """A format-2 attempt with every kind of join, ranker and artifact. Its rival's scores come after registering."""
    out = tmp_path_factory.mktemp("own")
    data = shutil.copytree(own_data, tmp_path_factory.mktemp("awaiting") / "data", ignore=lambda *_: ["guesses.csv"])
    viewrank("register", data, "--out", out, "--spec", write_spec(out, own_study.BRIEF))
    shutil.copy(own_data / "guesses.csv", data)
    [registration] = out.glob("registrations/*/registration.json")
    return run(data, out, "--registration", registration, spec=own_study.BRIEF)


@pytest.fixture(scope="session")
def standard_run(own_data, tmp_path_factory):
    return run(own_data, tmp_path_factory.mktemp("standard"), "--only", "comparison", spec=own_study.STANDARD)
