"""What the worker's tests and the system tests share: paths, the two commands, and the small case."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as parquet
import pytest

import warm

ROOT = Path(__file__).parent.parent
SMALL = ROOT / "tests" / "small_case"
SHARED = ROOT.parent / "shared"


def shared(path):
    """A file that cannot be kept in this repository. Where its folder is present, a missing file is a failure."""
    if not SHARED.is_dir():
        pytest.skip(f"needs ../shared/{path}, which is not distributed with the project")
    return SHARED / path


def command(module, *words, expect=0, env=None, cold=False, **options):
    """A `cold` command starts a new interpreter, as a test of memory or of imports needs. So do `env` and options."""
    words = list(map(str, words))
    if cold or env or options.keys() - {"cwd"} or sys.platform != "linux":  # macOS's libraries do not survive a fork
        line = [sys.executable, "-m", module, *words]
        done = subprocess.run(line, capture_output=True, text=True, env=os.environ | (env or {}), **options)
    else:
        done = warm.run(module, words, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert expect == 70 or "Traceback" not in done.stderr
    return done


def viewrank(*words, **options):
    return command("viewrank", *words, **options)


def write_spec(folder, text=""):
    """A spec with these changes and no disk reserve. Keys for [budgets] itself are written `budgets.key = ...`."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "study.toml"
    path.write_text("budgets.reserve_gib = 0\n" + text)  # so that no test needs free disk space
    return path


def newest(out):
    return max((out / "runs").glob("[!.]*"))


def run(data, out, *words, spec="", **options):
    """Runs the worker on DATA with this spec text, and returns the attempt's folder."""
    viewrank("run", data, "--out", out, "--spec", write_spec(out, spec), *words, **options)
    return newest(out)


def check(attempt, *words, **options):
    """Checks an attempt made by `run`, and returns the receipt's predicate."""
    spec = attempt.parent.parent / "study.toml"
    done = command("viewrank_check", attempt, "--spec", spec, "--json", *words, **options)
    return json.loads(done.stdout)["predicate"]


def windows_clone(folder):
    """A clone of the working tree as it is now, made as Git for Windows would: no symbolic links, and CRLF."""
    with TemporaryDirectory() as store:
        git = ["git", f"--git-dir={store}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test"]
        for words in (["init", "-q"], ["add", "--all"], ["commit", "-q", "--no-gpg-sign", "-m", "The working tree"]):
            subprocess.run([*git, *words], check=True, cwd=ROOT)
        settings = ["-c", "core.symlinks=false", "-c", "core.autocrlf=true"]
        subprocess.run(["git", "clone", "-q", *settings, store, folder], check=True)
    return folder


def read_json(path):
    return json.loads(path.read_text())


def read_frame(path):
    return parquet.read_table(path).to_pandas()
