"""A bundle verifies where it is unpacked, by the commands of its own README."""

import json
import shlex
import shutil
from dataclasses import replace
from zipfile import ZipFile

import msgspec
import pytest

from support import ROOT, SMALL, check, command, viewrank
from viewrank.errors import BudgetError, InputError
from viewrank.io.files import files_in, sha256_of
from viewrank.report.page import Contents
from viewrank.report.standing import standing_of
from viewrank.report.writing import require_bundle_allowed, write_bundle
from viewrank.spec.settings import Budgets


def unpack(bundle, folder):
    with ZipFile(bundle) as archive:
        archive.extractall(folder)
    return folder


def follow_readme(folder, data):
    """Runs its commands, and returns what each check started from."""
    starts = []
    for line in (folder / "README.txt").read_text().splitlines():
        if line.startswith("  viewrank"):
            program, *words = (data if word == "DATA" else word for word in shlex.split(line))
            printed = json.loads(command(program.replace("-", "_"), *words, "--json", cwd=folder).stdout)
            if program == "viewrank-check":
                assert printed["predicate"]["registration"]["pinned"]
                starts.append(printed["predicate"]["checked_from"])
    return starts


def test_the_bundle_is_complete_and_verifies_with_and_without_the_inputs(verified_report, tmp_path):
    attempt = verified_report.attempt
    folder = unpack(attempt.parent.parent / "bundle.zip", tmp_path)
    listed = dict(line.split("  ")[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert listed == {name: sha256_of(path) for name, path in files_in(folder).items() if name != "SHA256SUMS"}
    assert {f"reports/{attempt.name}/report.html", "other_attempts.json"} <= listed.keys()
    assert (folder / "CITATION.cff").read_text() == (ROOT / "CITATION.cff").read_text()
    assert standing_of(None, folder).state == "verified"
    assert follow_readme(folder, SMALL / "data") == ["raw_inputs", "saved_arrays"]


@pytest.mark.sweep
def test_a_referee_remakes_an_imported_copy(run_table, tmp_path, report):
    attempt = run_table(tmp_path, delimiter=";")
    check(attempt)
    report(attempt, figures=True, bundle=tmp_path / "own.zip")
    shutil.rmtree(tmp_path / "inputs")
    folder = unpack(tmp_path / "own.zip", tmp_path / "elsewhere")
    assert follow_readme(folder, shutil.move(tmp_path / "data", folder)) == ["raw_inputs", "saved_arrays"]


def test_only_a_verified_attempt_is_bundled(copied, tmp_path):
    (copied / "extra").touch()
    refused = viewrank("report", copied, "--bundle", tmp_path / "b.zip", expect=2)
    assert "only an attempt that `viewrank-check` has passed" in refused.stderr
    assert "extra was added" in refused.stderr
    assert not (tmp_path / "b.zip").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("bundle.zip", "already exists"), ("b.tar", "ends in .zip"), ("runs/b.zip", "never change")]
)
def test_a_bundle_never_overwrites_or_disturbs_anything(verified_report, name, message):
    out = verified_report.attempt.parent.parent
    with pytest.raises(InputError, match=message):
        require_bundle_allowed(out / name, standing_of(None, out))


def test_a_bundle_is_held_only_to_a_budget_that_was_registered(verified, tmp_path):
    standing, files = standing_of(str(verified), tmp_path), {"CITATION.cff": b""}
    tight = standing.registration.budgets | {"combined_output_mib": 0.1}
    standing = replace(standing, registration=msgspec.structs.replace(standing.registration, budgets=tight))
    with pytest.raises(BudgetError, match=r"combined_output_mib` is 0\.1"):
        write_bundle(tmp_path / "b.zip", Contents(standing, files))
    assert list(tmp_path.iterdir()) == []

    forecast = msgspec.structs.replace(standing.record, budgets=msgspec.convert(tight, Budgets))
    unset = msgspec.structs.replace(standing.registration, format_version=2, budgets={})
    write_bundle(tmp_path / "b.zip", Contents(replace(standing, record=forecast, registration=unset), files))
    assert (tmp_path / "b.zip").stat().st_size > 0.1 * 2**20
