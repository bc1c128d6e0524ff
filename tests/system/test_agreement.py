"""The two codebases stay apart, and agree all the same."""

import ast

import pytest

from support import ROOT, SMALL, check, read_json, run, viewrank
from synthetic import write_survey


@pytest.mark.parametrize(("folder", "other"), [("worker", "viewrank_check"), ("checker", "viewrank")])
def test_neither_codebase_imports_the_other(folder, other):
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module or "")
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                imported.add(ast.unparse(node.args[0]).lstrip("f'"))
    packages = {name.partition(".")[0].rstrip("'") for name in imported}
    assert "numpy" in packages
    assert other not in packages


@pytest.mark.parametrize("seed", [101, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(102, 121))])
def test_no_false_alarm_on_further_seeds(tmp_path, seed):
    """From too few labels for most folds, to plenty."""
    labels = (0.2, 0.3, 0.6, 1.0)[seed % 4]
    viewrank(
        "simulate", tmp_path / "data", "--seed", seed, "--scale", 0.12, "--label-scale", labels, "--neowise-scale", 0.04
    )
    assert check(run(tmp_path / "data", tmp_path))["verified"]


@pytest.mark.parametrize(("needed", "invalid"), [(25, 2), (99, 5)])
@pytest.mark.sweep
def test_insufficient_evidence_from_invalid_folds_is_verified_as_such(tmp_path, needed, invalid):
    attempt = run(SMALL / "data", tmp_path, spec=f"gates.min_training_positives = {needed}")
    assert sum(bool(fold["invalid"]) for fold in read_json(attempt / "comparison/summary.json")["folds"]) == invalid
    assert check(attempt)["verdict"] == "insufficient_evidence"
    assert check(attempt, "--require", "supported", expect=4)["unmet"] == ["supported"]


def test_a_lone_clump_with_every_view_absent_is_a_finished_verified_run(tmp_path):
    assert check(run(write_survey(tmp_path / "data"), tmp_path))["verdict"] == "insufficient_evidence"
