"""The Compose services, for real, from a Windows-style clone with nothing prepared."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from astropy.table import Table

from support import ROOT, SMALL, command, newest, read_json, shared, viewrank, windows_clone

pytestmark = pytest.mark.docker
NAME, CALLER, NOBODY = "viewrank-test", 12345, 65534
SMALL_DATA = str(SMALL / "data")
SPEC = ("--spec", "studies/study.toml")


class Project:
    def __init__(self, clone, folder):
        self.folder, self.out = folder, folder / "out"
        shutil.copytree(clone, folder, ignore=shutil.ignore_patterns(".git", "tests", "docs"), dirs_exist_ok=True)
        self.set_spec()

    def set_spec(self, text=""):
        (self.folder / "studies/study.toml").write_text("budgets.reserve_gib = 0\n" + text)

    def compose(self, *words, expect=0, **variables):
        settings = os.environ | {f"VIEWRANK_{name.upper()}": str(value) for name, value in variables.items()}
        done = subprocess.run(
            ["docker", "compose", "-p", NAME, *words],
            cwd=self.folder,
            env=settings,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            timeout=900,  # against a hang, not a measure of speed
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def run(self, *words, **options):
        return self.compose("run", "--rm", *words, **options)

    def work(self, **options):
        self.run("worker", *SPEC, **options)
        return newest(self.out)

    def check(self, *words, **options):
        return json.loads(self.run("checker", *SPEC, "--json", *words, **options).stdout)["predicate"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With its images built."""
    folder = windows_clone(tmp_path_factory.mktemp("clone"))
    project = Project(folder, tmp_path_factory.mktemp("images"))
    project.compose("--profile", "tools", "build")
    yield folder
    project.compose("--profile", "tools", "down", "--remove-orphans")


@pytest.fixture
def project(clone, tmp_path):
    return Project(clone, tmp_path)


def owners(folder):
    return {path.stat().st_uid for path in folder.rglob("[!.]*")}


def test_the_simulated_survey_at_full_size_under_the_limits(project):
    attempt = project.work()
    receipt = project.check("--require", "frozen-study,both-studies,raw-inputs")
    assert (receipt["verified"], receipt["simulated"]) == (True, True)
    assert read_json(attempt / "comparison/summary.json")["counts"]["requested"] == 19_328
    limits = read_json(attempt / "attempt.json")["limits"]
    assert (limits["memory_bytes"], limits["swap_bytes"], limits["cpus"], limits["processes"]) == (2**28, 0, 1, 64)
    assert owners(attempt) == {os.getuid() or NOBODY}
    assert project.check("--require", "real-data", expect=4)["unmet"] == ["real-data"]
    assert "Verified" in (project.folder / project.run("report").stdout.split()[-1]).read_text()
    assert "SIMULATED" in project.run("worker", "inspect").stdout
    shutil.rmtree(project.out / "inputs/simulated")


def test_quoted_cells_through_a_file_of_many_blocks(project):
    """The image's Python may be another build than the one that runs the other tests."""
    data = shutil.copytree(SMALL / "data", project.folder / "data")
    higal = pd.read_csv(data / "higal.csv.gz", dtype=str, keep_default_na=False)
    higal.assign(note='a "long",\nnote ' * 40).to_csv(data / "higal.csv.gz", index=False)
    assert read_json(project.work(data=data) / "comparison/ledgers/screens.json")["higal"]["rows"] == len(higal)
    assert project.check(data=data)["verified"]


def test_the_real_survey(project):
    data = shared("real/atlasgal-malt90/data")
    project.work(data=data)
    assert project.check("--require", "real-data", data=data)["verdict"] == "no_gain_demonstrated"


def test_a_tampered_run_is_refused(project):
    summary = project.work(data=SMALL_DATA) / "comparison/summary.json"
    summary.write_text(summary.read_text().replace("no_gain_demonstrated", "supported"))
    project.check(data=SMALL_DATA, expect=1)
    finding = read_json(next(project.out.glob("receipts/*/*.json")))["predicate"]["findings"][0]
    assert (finding["code"], finding["artifact"]) == ("hash-mismatch", "comparison/summary.json")


def test_a_refused_worker_hides_the_good_run_before_it(project):
    project.work(data=SMALL_DATA)
    assert "empty path" in read_json(project.work(data="", expect=2) / "attempt.json")["reason"]
    assert "empty path" in project.check(data=SMALL_DATA, expect=1)["findings"][0]["message"]
    project.run("checker", data="", expect=2)


def test_a_mistyped_path_is_an_error_and_is_not_created(project):
    assert "does not exist" in project.run("worker", data=project.folder / "typo", expect=1).stderr
    assert not (project.folder / "typo").exists()


# Runs the real entry point, with a look around in place of the job.
PROBE = """
import importlib.util, json, os, pathlib, runpy, sys

def look_around(*_):
    status = dict(line.split(':', 1) for line in open('/proc/self/status'))
    flags = pathlib.Path('/sys/class/net').glob('*/flags')
    places = ['/', '/opt', '/data', 'studies', *map(str, pathlib.Path('out').iterdir())]
    print(json.dumps({
        'uid': os.getuid(),
        'capabilities': int(status['CapPrm'], 16),
        'interfaces': [path.parent.name for path in flags if int(path.read_text(), 16) & 1],
        'writable': sorted(path for path in places if not os.statvfs(path).f_flag & os.ST_RDONLY),
        'packages': [name for name in ('viewrank', 'viewrank_check') if importlib.util.find_spec(name)],
        'folders': os.listdir('/opt'),
        'results': os.listdir('out'),
    }))

os.execv = look_around
runpy.run_path('/opt/entrypoint.py', run_name='__main__')
"""


@pytest.mark.parametrize(
    ("service", "writable", "package"),
    [
        ("worker", ["out/inputs", "out/registrations", "out/runs", "out/scores"], "viewrank"),
        ("checker", ["out/receipts"], "viewrank_check"),
    ],
)
def test_confinement(project, service, writable, package):
    found = json.loads(project.run("--entrypoint", "python", service, "-c", PROBE, service).stdout)
    assert (found["uid"], found["capabilities"], found["interfaces"]) == (os.getuid() or NOBODY, 0, ["lo"])
    assert (found["writable"], found["packages"]) == (writable, [package])
    assert {"worker", "checker"} & set(found["folders"]) == {service}
    assert {"runs", "receipts", "reports"} <= set(found["results"])


@pytest.mark.parametrize("service", ["worker", "checker", "init", "import", "fetch", "report"])
def test_the_engine_is_asked_to_relabel_the_projects_own_folders_and_never_data(project, service):
    """What reaches the engine is what counts, since Compose drops the label of some kinds of mount."""
    container = project.compose("run", "--detach", service, "--help", data=SMALL_DATA, fetch_network="none").stdout
    (settings,) = json.loads(subprocess.check_output(["docker", "inspect", container.split()[-1]]))
    subprocess.run(["docker", "rm", "--force", settings["Id"]], check=True, capture_output=True)
    mounts = [(Path(mount["Source"]), mount["Mode"].split(",")) for mount in settings["Mounts"]]
    labelled = [path for path, mode in mounts if "z" in mode]
    assert all(path.is_relative_to(project.out) or path == project.folder / "studies" for path in labelled)
    unlabelled = [path for path, _ in mounts if not any(map(path.is_relative_to, labelled))]
    reads_data = service not in ("fetch", "report")
    assert unlabelled == [Path(SMALL_DATA)] * reads_data
    assert ("label=disable" in settings["HostConfig"]["SecurityOpt"]) == reads_data


def test_a_missing_out_folder_is_an_error_and_is_not_created_for_root(project):
    shutil.rmtree(project.out)
    for service in ("worker", "report", "fetch"):
        assert (
            "does not exist" in project.run(service, "--help", data=SMALL_DATA, fetch_network="none", expect=1).stderr
        )
    assert not project.out.exists()


def test_only_the_downloader_has_a_network(project):
    services = json.loads(project.compose("--profile", "tools", "config", "--format", "json").stdout)["services"]
    assert [name for name, service in services.items() if service["network_mode"] != "none"] == ["fetch"]
    assert "DIR" in project.run("fetch", "--help", fetch_network="none").stdout


@pytest.mark.parametrize("options", [[], ["--user", str(CALLER)]])
def test_results_belong_to_a_caller_without_a_home(project, options):
    if os.getuid():
        pytest.skip("only root can give the checkout to another user")
    for folder in project.out.iterdir():
        os.chown(folder, CALLER, CALLER)
    for service in ("worker", "checker"):
        project.run(*options, service, *SPEC, data=SMALL_DATA)
    project.run(*options, "report")
    assert owners(project.out) == {CALLER}

    (project.out / "runs").chmod(0o555)
    refused = project.run(*options, "worker", *SPEC, data=SMALL_DATA, expect=2).stderr
    assert "cannot write here" in refused
    assert "controls" not in refused


def test_under_a_rootless_engine_the_job_stays_the_caller_and_has_no_capability():
    """Such an engine starts the entry point in a user namespace whose root is the caller. So does `unshare`."""
    caller = os.getuid() or CALLER
    with TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        folder = Path(name)
        (folder / "out/runs").mkdir(parents=True)
        shutil.copy(ROOT / "docker/entrypoint.py", folder)
        (folder / "viewrank.py").write_text("open('out/runs/status', 'w').write(open('/proc/self/status').read())")
        for path in (folder, *folder.rglob("*")):
            os.chown(path, caller, -1)
        line = "unshare --map-root-user setpriv --no-new-privs /usr/bin/python3 -IS entrypoint.py worker"
        subprocess.run(line.split(), cwd=folder, user=caller, env={"PATH": os.defpath}, check=True)
        assert owners(folder / "out") == {caller}
        assert "CapPrm:\t0000000000000000" in (folder / "out/runs/status").read_text()


def test_after_an_out_of_memory_kill_the_attempt_is_called_cut_off(project):
    project.set_spec("budgets.memory_mib = 32")  # less than the libraries need, so the kernel acts before the guard
    assert read_json(project.work(data=SMALL_DATA, memory="32m", expect=137) / "attempt.json")["status"] == "running"
    project.set_spec()
    assert "cut off" in project.check(data=SMALL_DATA, expect=1)["findings"][0]["message"]


def test_a_container_limit_below_the_budget_is_refused_and_can_be_raised(project):
    project.set_spec("budgets.memory_mib = 300")
    assert read_json(project.work(data=SMALL_DATA, expect=3) / "attempt.json")["stages"] == []
    project.work(data=SMALL_DATA, memory="300m")
    project.run("checker", *SPEC, data=SMALL_DATA, expect=3)
    assert project.check(data=SMALL_DATA, memory="300m")["scope"]["frozen-study"]


def test_docker_stop_leaves_a_failed_attempt(project):
    container = project.compose("run", "--detach", "worker", *SPEC).stdout.split()[-1]
    for _ in range(3000):
        if any(project.out.glob("runs/*/log.txt")):
            break
        time.sleep(0.01)
    subprocess.run(["docker", "stop", container], check=True, capture_output=True)
    assert subprocess.check_output(["docker", "wait", container], text=True).strip() == "143"  # not killed: 137
    assert read_json(newest(project.out) / "attempt.json")["reason"] == "stopped by SIGTERM"


def test_a_native_run_verifies_in_the_container_and_the_reverse(project):
    spec = project.folder / "studies/study.toml"
    viewrank("run", SMALL_DATA, "--out", project.out, "--spec", spec)
    assert project.check(data=SMALL_DATA)["verified"]
    command("viewrank_check", project.work(data=SMALL_DATA), "--data", SMALL_DATA, "--spec", spec)


@pytest.mark.parametrize("import_first", [False, True])
def test_fits_is_imported_by_the_worker_or_the_import_service_and_checked_from_the_original(project, import_first):
    data = shutil.copytree(SMALL / "data", project.folder / "data")
    Table.from_pandas(pd.read_csv(data / "neowise.csv.gz", dtype={"cc_flags": str})).write(data / "neowise.fits")
    (data / "neowise.csv.gz").unlink()
    if import_first:
        project.run("import", data=data)
    project.work(data=data)
    assert len(list(project.out.glob("inputs/imported-*"))) == 1
    assert project.check("--require", "raw-inputs", data=data)["checked_from"] == "raw_inputs"


def test_the_example_in_the_default_memory_and_the_commands_that_follow_it(project):
    example = project.folder / "examples/own-catalogues"
    data, attempts = example / "data", []
    for name, verdict in (("untrained", "no_gain_demonstrated"), ("trained", "supported")):
        project.set_spec((example / f"{name}.toml").read_text())
        attempts.append(project.work(data=data).name)
        assert project.check("--require", "standard-rules,refitted,raw-inputs", data=data)["verdict"] == verdict
    assert read_json(newest(project.out) / "attempt.json")["limits"]["memory_bytes"] == 2**28
    assert "Gain supported" in (project.folder / project.run("report").stdout.split()[-1]).read_text()

    for words in (["list"], ["compare", *attempts]):
        printed = project.run("worker", *words).stdout
        assert all(attempt in printed for attempt in attempts)
    project.run("worker", "score", attempts[-1], data=data)
    assert owners(project.out / "scores") == {os.getuid() or NOBODY}

    next(project.out.glob("reports/*/review_lists/embedding.csv")).write_text("designation\n")
    assert project.check(data=data, expect=1)["findings"][0]["code"] == "report"


def test_a_users_table_as_fits_on_two_cpus_meets_raw_inputs(project):
    example, data = project.folder / "examples/own-table", project.folder / "data"
    data.mkdir()
    Table.read(example / "cores.csv").write(data / "cores.fits")
    project.set_spec((example / "study.toml").read_text().replace("cores.csv", "cores.fits"))
    project.run("worker", *SPEC, "--jobs", "2", data=data, cpus=2, memory="512m")
    assert read_json(newest(project.out) / "attempt.json")["limits"]["cpus"] == 2
    assert project.check("--require", "raw-inputs", data=data)["verified"]


@pytest.mark.parametrize("name", ["xray", "dwarfs"])
def test_a_real_study_of_separate_catalogues(project, name):
    study = shared(f"real/{name}")
    project.set_spec((study / "study.toml").read_text())
    project.work(data=study / "data", memory="1g")
    assert project.check("--require", "real-data,raw-inputs,standard-rules", data=study / "data", memory="1g")[
        "verified"
    ]


def test_init_writes_a_spec_where_the_worker_cannot(project):
    data, spec = project.folder / "examples/own-catalogues/data", project.folder / "studies/study.toml"
    spec.unlink()
    assert "docker compose run init" in project.run("worker", "init", data=data, expect=2).stderr
    assert "VIEWRANK_DATA" in project.run("init", expect=2).stderr
    project.run("init", data=data)
    assert "[join." in spec.read_text()
    assert spec.stat().st_uid == (os.getuid() or NOBODY)


def test_a_study_of_ones_own_bound_to_its_registration(project):
    data = project.folder / "examples/own-table"
    project.set_spec((data / "study.toml").read_text())
    registered = json.loads(project.run("worker", "register", *SPEC, "--json", data=data).stdout)
    project.run("worker", "run", *SPEC, "--registration", registered["registration"], data=data)
    assert project.check("--expect-registration", registered["sha256"], data=data)["registration"]["pinned"]
