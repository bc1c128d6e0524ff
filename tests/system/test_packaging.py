"""What other people's machines need of the repository."""

import re
import subprocess
import tomllib

from packaging.version import Version

from support import ROOT


def test_the_repository_has_no_symbolic_link():
    """Git for Windows would check one out as a file that holds its target's name."""
    listed = subprocess.check_output(["git", "ls-files", "--stage"], cwd=ROOT, text=True).splitlines()
    assert listed
    assert [line for line in listed if line.startswith("120000")] == []


def test_the_lower_bounds_are_the_versions_that_are_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    bounds = dict(needed.split(">=") for needed in project["dependencies"] + extras["fetch"] + extras["report"])
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "requirements/dev.txt").read_text()))
    assert {name: Version(pins[name]) for name in bounds} == {name: Version(bound) for name, bound in bounds.items()}


def test_the_package_the_images_and_the_example_workflow_name_one_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f">={version}"
    assert f"FROM python:{version}-slim " in (ROOT / "docker/Dockerfile").read_text()
    assert f'python-version: "{version}"' in (ROOT / "examples/github-actions.yml").read_text()
