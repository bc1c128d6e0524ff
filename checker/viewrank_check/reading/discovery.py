"""Where a study's catalogues are, in DATA and in the copy that a run made of some of them (I1, I2, I7; F2, F13)."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..paths import is_file
from ..spec.columns import CatalogueColumns
from ..spec.expressions import TABLE
from ..spec.study import Study
from .entries import Folder, is_flux_file
from .files import InputTable
from .hats import near_parts

IMPORT_RECORD = "import.json"
HIGAL = "higal"


@dataclass(frozen=True)
class Data:
    """DATA, as one study sees it."""

    path: Path
    study: Study
    awaited: Collection[str] = ()

    @cached_property
    def layouts(self) -> dict[str, CatalogueColumns]:
        if table := self.study.single_table:
            return {TABLE: CatalogueColumns({}, file=table.file)}
        return self.study.layouts or self.study.columns.catalogues

    @property
    def is_users(self) -> bool:
        return TABLE in self.layouts

    @property
    def is_copy(self) -> bool:
        return is_file(self.path / IMPORT_RECORD)

    @property
    def folder(self) -> Folder:
        return Folder(self.path.parent if self.is_users and is_file(self.path) else self.path, self.study.columns)

    def entry(self, name: str) -> Path:
        layout, folder = self.layouts[name], self.folder
        if name == TABLE and is_file(self.path):
            return self.path
        if layout.file is None or self._is_renamed(name):
            return folder.named(name)
        if found := folder.at(layout.file):
            return found
        if name == TABLE:
            return folder.named(name)
        raise InputError("F2", f"{folder.path} has no {layout.file}, the file of the join {name}")

    def _is_renamed(self, name: str) -> bool:
        """Whether this is a copy, which has the catalogue under its own name. Scores may have been added since."""
        came_later = self.layouts[name].may_be_awaited and not self.folder.all_named(name)
        return self.is_copy and self.study.columns.version > 1 and not came_later

    def original_entry(self, name: str) -> Path:
        """The importer also takes the names under which the four catalogues were published."""
        if self.is_users or self.folder.all_named(name):
            return self.entry(name)
        return self.folder.only([path for path in self.folder.starting_with(name) if not is_flux_file(path)], name)

    def flux_file(self, name: str) -> Path | None:
        found = list(filter(is_flux_file, self.folder.starting_with(name))) if name == HIGAL else []
        return found[0] if len(found) == 1 and not self.is_users else None

    def originals(self, copied: Collection[str]) -> list[Path]:
        entries = map(self.entry, copied) if self.is_users else self.folder.starting_with(*self.layouts)
        return [file for entry in entries for file in self.folder.files(entry)]

    def tables(self, copy: Folder | None, copied: Collection[str]) -> dict[str, InputTable]:
        """Each catalogue as the run should have read it: from the copy if it was copied, and otherwise in place."""
        tables: dict[str, InputTable] = {}
        for name, layout in self.layouts.items():
            if copy and name in copied:
                entry = self.entry(name) if self.is_users else None
                tables[name] = InputTable(copy.parts(copy.named(name)), layout, copy.rules, entry)
                continue
            entry = self.entry(name)
            table = tables[name] = InputTable(self.folder.parts(entry), layout, self.study.columns, entry)
            if layout.radius_arcsec is not None:
                near = near_parts(table, tables[TABLE], self.study.protocol.sky)
                tables[name] = InputTable(near, layout, self.study.columns, entry)
        return tables
