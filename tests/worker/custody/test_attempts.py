import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support import SMALL, check, newest, read_json, run, viewrank, write_spec
from viewrank.io.files import files_in, sha256_of

DATA = SMALL / "data"


def hashes(attempt):
    return {
        name: sha256_of(path) for name, path in files_in(attempt).items() if name not in ("attempt.json", "log.txt")
    }


def assert_failed(attempt, code, reason):
    record = read_json(attempt / "attempt.json")
    assert (record["status"], record["exit_code"]) == ("failed", code)
    assert reason in record["reason"]
    assert reason in (attempt / "log.txt").read_text()
    assert not (attempt / "manifest.json").exists()


def altered_worker(change, *words):
    """The worker's process, with a line of Python run first."""
    script = f"import viewrank.__main__ as cli, viewrank.stages as stages, os, time\n{change}\ncli.main()"
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def run_altered(change, out, data=DATA):
    with altered_worker(change, "run", data, "--out", out, "--spec", write_spec(out)) as process:
        process.communicate()
    return process.returncode


@pytest.mark.sweep
def test_two_runs_at_once_do_not_collide_and_give_the_same_bytes(small_run, tmp_path):
    command = [sys.executable, "-m", "viewrank", "run", DATA, "--out", tmp_path, "--spec", write_spec(tmp_path)]
    many_threads = os.environ | {"OPENBLAS_NUM_THREADS": "8"}
    unset = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    processes = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for env in (many_threads, unset)]
    assert [process.wait() for process in processes] == [0, 0]
    attempts = list((tmp_path / "runs").iterdir())
    assert [hashes(attempt) for attempt in attempts] == [hashes(small_run)] * 2
    for record in (read_json(attempt / "attempt.json") for attempt in attempts):
        assert record["cpus"] == 1
        assert [stage["name"] for stage in record["stages"]] == ["controls", "registration", "comparison", "ablation"]
        assert all(0 < stage["sampled_peak_bytes"] <= stage["peak_bytes"] for stage in record["stages"])


def test_the_terminal_gives_the_table_the_verdict_and_the_next_step(tmp_path):
    printed = viewrank("run", DATA, "--out", tmp_path, "--spec", write_spec(tmp_path)).stdout
    assert ["linear", "12", "38", "0.932"] in [line.split() for line in printed.splitlines()]
    for phrase in (
        "(the frozen study)",
        "No gain demonstrated",
        "names no winner",
        "unverified",
        str(newest(tmp_path)),
    ):
        assert phrase in printed


@pytest.mark.parametrize(("data", "reason"), [("nowhere", "no such file or folder"), ("", "empty path")])
@pytest.mark.parametrize("by_variable", [False, True])
def test_a_bad_path_leaves_a_failed_attempt_and_never_falls_back_on_simulation(tmp_path, data, reason, by_variable):
    words, env = ([], {"VIEWRANK_DATA": data}) if by_variable else ([data], {})
    viewrank("run", *words, "--out", tmp_path, env=env, expect=2)
    assert_failed(newest(tmp_path), 2, reason)


@pytest.mark.parametrize("words", [["--specs", "x"], ["--only", "both"], ["--spec"]])
def test_a_mistyped_option_leaves_a_failed_attempt_too(tmp_path, words):
    viewrank("run", DATA, "--out", tmp_path, *words, expect=2)
    assert_failed(newest(tmp_path), 2, words[0])


def test_a_usage_error_has_no_colour_codes(tmp_path):
    printed = viewrank("run", "--jobs", "x", "--out", tmp_path, env={"FORCE_COLOR": "1"}, expect=2).stderr
    assert "\nusage: viewrank run [-h] [--spec FILE]" in printed
    assert_failed(newest(tmp_path), 2, "\nusage: viewrank run [-h] [--spec FILE]")


def test_a_mistyped_command_gets_a_suggestion():
    assert "maybe you meant 'inspect'" in viewrank("inspct", expect=2).stderr


def test_a_path_that_cannot_be_followed_is_not_called_missing(tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    viewrank("run", loop, "--out", tmp_path, expect=2)
    assert_failed(newest(tmp_path), 2, "levels of symbolic links")


def test_an_unwritable_output_folder_fails_before_any_computing(tmp_path):
    (tmp_path / "file").touch()
    assert viewrank("run", DATA, "--out", tmp_path / "file", expect=2).stderr.startswith(
        f"viewrank: {tmp_path}/file/runs: cannot write"
    )


@pytest.mark.parametrize(
    ("budget", "reason"),
    [
        ("memory_mib = 40", "budgets.memory_mib"),
        ("controls.seconds = 1e-6", "budgets.controls.seconds"),
        ("comparison.seconds = 1e-6", "the registration stage"),
        ("ablation.seconds = 1e-6", "budgets.ablation.seconds"),
        ("cumulative_seconds = 1e-6", "budgets.cumulative_seconds"),
        ("controls.output_mib = 1e-6", "budgets.controls.output_mib"),
        ("comparison.output_mib = 0.2", "the comparison stage"),
        ("ablation.output_mib = 0.1", "budgets.ablation.output_mib"),
        ("combined_output_mib = 0.2", "budgets.combined_output_mib"),
    ],
)
def test_each_budget_is_enforced(tmp_path, budget, reason):
    assert_failed(run(DATA, tmp_path, spec=f"budgets.{budget}", expect=3), 3, reason)


def test_the_disk_reserve_is_enforced(tmp_path):
    (tmp_path / "spec.toml").write_text("budgets.reserve_gib = 1e9")
    viewrank("run", DATA, "--out", tmp_path, "--spec", tmp_path / "spec.toml", expect=3)
    assert_failed(newest(tmp_path), 3, "under the reserve")


@pytest.mark.parametrize(
    ("change", "code", "reason"),
    [
        ("stages.compare = lambda *_: 1 / 0", 70, "ZeroDivisionError"),
        (
            "import viewrank.study.methods.logistic as r; r.class_weights = lambda labels: 1.0 + 0 * labels",
            70,
            "logistic_solver",
        ),
        ("import numpy.random as r; real = r.default_rng; r.default_rng = lambda s: real(s + 1)", 70, "random_stream"),
        ("stages.compare = lambda *_: (len(b'x' * 2**28), time.sleep(60))", 3, "MiB of memory"),
    ],
    ids=["crash", "wrong code", "changed random stream", "passing peak"],
)
@pytest.mark.sweep
def test_a_crash_a_failed_control_or_a_breach_stops_the_run(tmp_path, change, code, reason):
    assert run_altered(change, tmp_path) == code
    assert_failed(newest(tmp_path), code, reason)


def test_an_input_that_changes_during_a_run_fails_it(tmp_path):
    data = shutil.copytree(DATA, tmp_path / "data")
    change = f"real = stages.ablate; stages.ablate = lambda *a: (os.truncate('{data}/neowise.csv.gz', 9), real(*a))[1]"
    assert run_altered(change, tmp_path, data) == 2
    assert_failed(newest(tmp_path), 2, "neowise.csv.gz changed during the run")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.sweep
def test_a_signal_leaves_an_attempt_that_is_never_verified(tmp_path, number):
    change = "stages.compare = lambda *_: (print('fitting', flush=True), time.sleep(60))"
    change += "\nimport signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"  # a background job would ignore it
    with altered_worker(change, "run", DATA, "--out", tmp_path, "--spec", write_spec(tmp_path)) as process:
        next(line for line in process.stdout if line == "fitting\n")
        process.send_signal(number)
        process.communicate()
    if number == signal.SIGKILL:
        assert "cut off" in check(newest(tmp_path), expect=1)["findings"][0]["message"]
    else:
        assert process.returncode == 128 + number
        assert_failed(newest(tmp_path), 128 + number, number.name)


def test_the_ablation_runs_later_only_with_a_current_passing_receipt(small_run, tmp_path):
    first = run(DATA, tmp_path, "--only", "comparison")
    assert not (first / "ablation").exists()
    later = ("run", "--only", "ablation", "--from", first.name, "--out", tmp_path)
    assert "no passing receipt" in viewrank(*later, expect=2).stderr
    assert check(first)["studies"] == {"comparison": "verified", "ablation": "not_run"}

    second = json.loads(viewrank(*later, "--json").stdout)["attempt"]
    assert second == str(newest(tmp_path))
    assert hashes(newest(tmp_path) / "ablation") == hashes(small_run / "ablation")
    receipt = check(newest(tmp_path))
    assert (receipt["studies"]["ablation"], receipt["scope"]["both-studies"]) == ("verified", True)

    (first / "comparison/draws.npz").write_bytes(b"")
    assert "no passing receipt" in viewrank(*later, expect=2).stderr


@pytest.mark.parametrize(
    "words", [["--only", "ablation"], ["--from", "x"], [DATA, "--only", "ablation", "--from", "x"]]
)
def test_only_ablation_and_from_go_together(tmp_path, words):
    assert "go together" in viewrank("run", *words, "--out", tmp_path, expect=2).stderr
