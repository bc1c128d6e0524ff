"""Each way of installing gives both commands and their specs, in a clean environment and from a Windows-style clone."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, SMALL, windows_clone, write_spec

pytestmark = pytest.mark.install


@pytest.fixture(autouse=True)
def _only_what_is_installed(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    clone = windows_clone(folder / "clone")
    call(sys.executable, "-m", "build", "--no-isolation", "--sdist", "--wheel", "--outdir", folder, clone)
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "folder": clone,
        "editable": f"--editable={clone}",
        "git": f"git+{clone.as_uri()}",
    }


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("route", ["wheel", "sdist", "folder", "editable", "git"])
def test_install_run_and_check(built, commands, route, tmp_path):
    call(commands / "pip", "uninstall", "--yes", "viewrank")
    call(commands / "pip", "install", "--constraint", ROOT / "requirements/run.txt", built[route])
    spec = write_spec(tmp_path)
    assert "No gain demonstrated" in call(commands / "viewrank", "run", SMALL / "data", "--spec", spec, cwd=tmp_path)
    call(commands / "viewrank-check", "--spec", spec, "--require", "frozen-study,both-studies", cwd=tmp_path)
    assert list((tmp_path / "out/receipts").glob("*/*.json"))


def install_with_extras(built, commands):
    call(commands / "pip", "install", "--constraint", ROOT / "requirements/extras.txt", f"{built['wheel']}[all]")
    call(commands / "pip", "install", "--force-reinstall", "--no-deps", built["wheel"])


def test_the_wheels_extras_give_a_report(built, commands, tmp_path):
    install_with_extras(built, commands)
    call(commands / "viewrank", "run", SMALL / "data", "--spec", write_spec(tmp_path), cwd=tmp_path)
    assert call(commands / "viewrank", "report", cwd=tmp_path).strip().endswith("report.html")


def test_make_run_sets_up_a_fresh_clone_and_ends_with_the_report(tmp_path):
    windows_clone(tmp_path / "clone")
    printed = call(
        "make", "--silent", "run", f"DATA={SMALL / 'data'}", f"SPEC={write_spec(tmp_path)}", cwd=tmp_path / "clone"
    )
    report = tmp_path / "clone" / printed.split()[-1]
    assert "Verified" in report.read_text()


OUTSIDE_THE_CHECKOUT = """
import pyarrow.csv, viewrank
from sklearn.ensemble import HistGradientBoostingClassifier

assert "site-packages" in viewrank.__file__
cores = pyarrow.csv.read_csv("cores.csv")
study = viewrank.Study(cores, "study.toml")
assert study.inspect() and len(list(study.folds().split(cores))) == 5
assert study.run(out="out", candidate=HistGradientBoostingClassifier(), ablation=False).check().verified
result = study.run(out="out", ablation=False)
assert result.check().verified and result.report().is_file()
assert len(viewrank.load(result.folder).score(cores)) == len(cores)
"""


def test_the_wheel_works_from_python_and_scores_lists_and_compares(built, commands, tmp_path):
    install_with_extras(built, commands)
    shutil.copytree(ROOT / "examples/own-table", tmp_path, dirs_exist_ok=True)
    call(commands / "python", "-c", OUTSIDE_THE_CHECKOUT, cwd=tmp_path)
    first, second = sorted((tmp_path / "out/runs").iterdir())
    assert first.name in call(commands / "viewrank", "list", cwd=tmp_path)
    assert "candidate" in call(commands / "viewrank", "compare", first, second, cwd=tmp_path)
    call(commands / "viewrank", "score", second, "cores.csv", "--output", "scores.csv", cwd=tmp_path)
    assert len((tmp_path / "scores.csv").read_text().splitlines()) > 1200
