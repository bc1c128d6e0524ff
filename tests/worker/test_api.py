"""The Python API, `score`, `list` and `compare`, on the simulated examples."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from astropy.table import Table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import viewrank as api
from support import ROOT, read_frame, run, viewrank
from viewrank.io.files import hashes_in

EXAMPLE = ROOT / "examples/own-catalogues"
DATA, SPEC = EXAMPLE / "data", EXAMPLE / "trained.toml"
CORES = pd.read_csv(ROOT / "examples/own-table/cores.csv").sample(frac=1, random_state=0)
CORES_SPEC = tomllib.loads((ROOT / "examples/own-table/study.toml").read_text())
METHODS = ["embedding", "linear", "nonlinear", "trees"]
sweep = pytest.mark.sweep


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Made in a thread, since a notebook's server may do just that, and then checked."""
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(api.Study(DATA, SPEC).run, tmp_path_factory.mktemp("api"), ablation=False).result()
    assert made.check(["supported", "standard-rules", "refitted"])
    return made


@pytest.fixture(scope="module")
def galaxies():
    return pd.read_csv(DATA / "galaxies.csv")


@pytest.mark.sweep
def test_the_api_and_the_command_give_the_same_bytes(result, tmp_path):
    viewrank("run", DATA, "--spec", SPEC, "--out", tmp_path, "--only", "comparison", "--jobs", 2)
    ours, theirs = (hashes_in(folder) for folder in (result.folder, api.load(out=tmp_path).folder))
    assert {name for name in ours | theirs if ours[name] != theirs[name]} == {"attempt.json", "log.txt"}


def test_a_result_gives_its_figures_and_shows_itself(result):
    loaded, positives = api.load(result.folder), result.summary.counts.positive
    assert (loaded.verdict, list(loaded.found), loaded.sources.num_rows) == ("supported", METHODS, len(loaded.features))
    assert loaded.gains == {name: (loaded.found["embedding"] - loaded.found[name]) / positives for name in METHODS[1:]}
    assert (loaded.gain, loaded.interval[0]) == (min(loaded.gains.values()), min(loaded.intervals.values())[0])
    for shown in (repr(loaded), loaded._repr_html_()):
        assert all(words in shown for words in ("Gain supported", "SIMULATED", "Verified", "nonlinear"))


def test_importing_and_running_leave_the_process_alone():
    script = f"""
import gc, logging, os, signal, sys
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)]
    return dict(os.environ), handlers, gc.get_threshold(), logging.getLogger().handlers[:], os.sched_getaffinity(0)
before = state()
import viewrank
assert "numpy" not in sys.modules
assert viewrank.Study({str(DATA)!r}, {str(SPEC)!r}).inspect()["requested"] and state() == before
import pandas
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_faults_are_exceptions(tmp_path):
    with pytest.raises(api.InputError, match="did you mean `mass`"):
        api.Study(CORES.rename(columns={"mass": "masse"}).assign(mass=1).drop(columns="masse"), misspelt()).folds()
    with pytest.raises(api.InputError, match="cannot set `split`") as caught:
        api.Study(CORES, CORES_SPEC | {"split": {}}).run(tmp_path)
    assert "failed attempt" in caught.value.__notes__[0]
    with pytest.raises(api.InputError, match="no result"):
        api.load(out=tmp_path)
    with pytest.raises(api.InputError, match="one kind of value"):
        api.Study(CORES.assign(odd=[1, "a"] * 600), CORES_SPEC).folds()
    with pytest.raises(api.InputError, match="disagree about `images`"):
        api.Study(CORES, SPEC).folds()
    with pytest.raises(api.InputError, match="needs `fit`"):
        api.Study(CORES, CORES_SPEC).run(tmp_path, candidate=object())


def misspelt():
    return CORES_SPEC | {"table": CORES_SPEC["table"] | {"views": {"dust": ["mas"]}, "bypass": []}}


@pytest.fixture(scope="module")
def folds():
    return api.Study(CORES, CORES_SPEC).folds()


def names_in(folds, table, **options):
    names = np.array(CORES.name if len(table) == len(CORES) else CORES.name[CORES.outflow.notna()])
    return [(set(names[train]), set(names[test])) for train, test in folds.split(table, **options)]


@pytest.mark.parametrize(
    "convert", [pa.Table.from_pandas, polars.from_pandas, pytest.param(Table.from_pandas, marks=sweep)]
)
def test_every_kind_of_table_gives_the_same_folds(folds, convert):
    assert names_in(api.Study(convert(CORES), CORES_SPEC).folds(), convert(CORES)) == names_in(folds, CORES)


def test_the_splitter_knows_rows_by_id_index_or_order_and_never_guesses(folds):
    labelled = CORES[CORES.outflow.notna()]
    assert names_in(folds, CORES[["mass"]].to_numpy()) == names_in(folds, CORES[["mass"]]) == names_in(folds, CORES)
    by_groups = names_in(folds, labelled[["mass"]].to_numpy(), groups=labelled.name)
    assert by_groups == names_in(folds, labelled[["mass"]]) == names_in(folds, labelled)
    with pytest.raises(api.InputError, match="cannot be matched"):
        names_in(folds, labelled[["mass"]].reset_index(drop=True))
    model, x = HistGradientBoostingClassifier(max_iter=5), labelled[["mass", "temperature"]]
    assert cross_val_score(model, x, labelled.outflow == "yes", cv=folds, scoring="roc_auc").mean() > 0.6


class Spy:
    """Scores by temperature, and keeps what each copy was given. Its first feature is the row's number."""

    seen: ClassVar = []

    def fit(self, rows, labels):
        assert not hasattr(self, "fitted")
        self.fitted = True
        self.seen.append(dict(zip(rows[:, 0].astype(int), labels, strict=True)))

    def predict_proba(self, rows):
        return np.column_stack([-rows[:, 1], rows[:, 1]])


def test_an_estimator_sees_only_its_folds_labelled_training_rows(tmp_path):
    table = CORES.assign(number=CORES.index, warmth=CORES.temperature.fillna(9) + CORES.index / 1e4)
    spec = CORES_SPEC | {"candidate": {"embedding": ["number", "warmth"], "trained_on": "nothing"}}
    result = api.Study(table, spec).run(tmp_path, candidate=Spy(), ablation=False)

    splits = pd.read_csv(result.folder / "registration/splits.csv.gz").merge(
        table, left_on="designation", right_on="name"
    )
    for fold, seen in enumerate(Spy.seen):
        training = splits[(splits[f"train_{fold}"] == 1) & splits.outflow.isin(["yes", "no"])]
        assert seen == dict(zip(training.number, training.outflow == "yes", strict=True))
        assert len(training) < ((splits.fold != fold) & splits.outflow.isin(["yes", "no"])).sum()  # some were buffered
    assert (len(Spy.seen), result.sources["score_embedding"].to_pylist()) == (5, splits.warmth.tolist())
    assert json.loads((result.folder / "registration/registration.json").read_text())["awaited"] == ["estimator"]
    check = result.check("refitted")
    assert (check.verified, check.unmet, bool(check)) == (True, ["refitted"], False)


def test_the_studys_own_table_gets_its_held_out_scores_back(result, galaxies):
    shuffled, held_out = galaxies.drop(columns="class").sample(frac=1, random_state=0), result.sources.to_pandas()
    scored = result.score(shuffled)
    assert (scored.index.equals(shuffled.index), scored.designation.tolist()) == (True, shuffled.name.tolist())
    assert scored.in_study.all()
    columns = ["designation", "fold", *(f"score_{name}" for name in METHODS)]
    pd.testing.assert_frame_equal(scored[columns].sort_values("designation", ignore_index=True), held_out[columns])


def test_the_saved_models_give_the_same_objects_under_new_names_the_same_scores(result, galaxies, tmp_path):
    data = shutil.copytree(DATA, tmp_path / "data")
    galaxies.assign(name="=" + galaxies.name).drop(columns="class").to_csv(data / "galaxies.csv", index=False)
    images = dict(np.load(DATA / "images.npz"))
    np.savez(data / "images.npz", **images | {"ids": np.char.add("=", images["ids"])})
    printed = viewrank("score", result.folder, data, "--output", tmp_path / "scores.csv").stdout
    assert "These scores were not checked" in printed

    scored, held_out = pd.read_csv(tmp_path / "scores.csv"), result.sources.to_pandas().set_index("designation")
    held_out = held_out.loc[scored.designation.str.removeprefix("'=")]
    alone = (held_out.groupby("group").group.transform("size") == 1).to_numpy()
    assert (scored.in_study.any(), set(scored.standing)) == (False, {"SIMULATED; scores not checked"})
    for name in METHODS:
        np.testing.assert_allclose(scored[f"score_{name}"][alone], held_out[f"score_{name}"][alone], atol=1e-9)
    assert (
        "nothing is overwritten"
        in viewrank("score", result.folder, data, "--output", tmp_path / "scores.csv", expect=2).stderr
    )


def test_a_namesake_elsewhere_is_a_new_object_and_fill_values_are_refused(result, galaxies):
    twice = pd.concat([galaxies[:2], galaxies[:2].assign(dec=galaxies.dec[:2] / 2)])
    scored = result.score(pa.Table.from_pandas(twice))
    assert (scored["in_study"].to_pylist(), scored["has_embedding"].to_pylist()) == (
        [True, True, False, False],
        [True] * 4,
    )
    assert result.score(galaxies[:0]).columns.tolist() == scored.column_names
    with pytest.raises(api.InputError, match="fill value"):
        result.score(galaxies.assign(radius=np.where(galaxies.index % 5, galaxies.radius, 9999)))


def test_only_a_verified_study_of_ones_own_can_score(result, tmp_path):
    unchecked = shutil.copytree(result.folder, tmp_path / "runs" / result.folder.name)
    assert "has passed can score" in viewrank("score", unchecked, DATA, expect=2).stderr
    stored = next((ROOT / "tests/system/stored/v1/runs").iterdir())
    assert "run by this release" in viewrank("score", stored, DATA, "--output", tmp_path / "x.csv", expect=2).stderr


@sweep
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_gives_the_same_scores(result, galaxies):
    import dask.dataframe
    from distributed import Client

    new = galaxies.assign(ra=galaxies.ra + 2 / 3600 * (galaxies.index % 2))
    assert len(pickle.dumps(result.score)) < 100_000
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        spread = dask.dataframe.from_pandas(new, npartitions=4).map_partitions(result.score).compute()
    assert 0 < spread.in_study.mean() < 1
    pd.testing.assert_frame_equal(spread, result.score(new), check_dtype=False, rtol=0, atol=1e-12)


def test_list_and_compare(result, tmp_path):
    out = shutil.copytree(result.folder.parent.parent, tmp_path / "out")
    other = SPEC.read_text().replace("0.10", "0.2").replace("e_r < 0.2", "e_r < 0.3")
    second = run(DATA, out, "--only", "comparison", spec=other).name
    viewrank("run", "nowhere", "--out", out, expect=2)

    listed = json.loads(viewrank("list", "--out", out, "--json").stdout)["attempts"]
    assert [own["standing"] for own in listed] == ["verified", "unverified", "failed"]
    assert [(own["study"], own["verdict"]) for own in listed[::2]] == [("simulated-lenses", "supported"), (None, None)]
    found = json.loads(viewrank("compare", result.folder.name, second, "--out", out, "--json").stdout)
    assert (found["inputs"], found["results"]["found by trees"][0]) == ({}, result.found["trees"])
    assert found["settings"] == {
        "review.fraction": [0.1, 0.2],
        "table.views.optical.g_r.where": ["optical.e_r < 0.2", "optical.e_r < 0.3"],
    }
    assert "galaxies.csv" in viewrank("compare", *(own["id"] for own in listed), "--out", out).stdout


@sweep
def test_the_example_notebook_reaches_a_verified_result(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    notebook = nbformat.read(examples / "from-a-dataframe.ipynb", 4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": examples}}).execute()
    assert "Verified" in repr(api.load(out=examples / "out"))
    assert len(read_frame(api.load(out=examples / "out").folder / "comparison/sources.parquet")) == len(CORES)
