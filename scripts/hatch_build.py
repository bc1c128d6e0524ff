"""Gives each package of a wheel its own copy of `shared_specs`. In a checkout they read the one beside them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SpecsInEachPackage(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        if version != "editable":
            for package in ("viewrank", "viewrank_check"):  # Hatch takes one destination for each source
                copy = shutil.copytree(Path(self.root, "shared_specs"), Path(self._scratch.name, package))
                build_data["force_include"][str(copy)] = f"{package}/shared_specs"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
