"""Which files of DATA the importer reads, and which it records as originals (I7). Light to import."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from viewrank.cohort.inputs import TABLE, entries, find_inputs, parts_of, source_kind, stem_of
from viewrank.errors import InputError
from viewrank.io.layout import Layout
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.spec.table_study import table_layout

HIGAL = "higal"
_FLUX_FILE_ENDING = "_fir"  # the published study's higal360_fir.csv


@dataclass(frozen=True)
class Selection:
    root: Path
    layouts: dict[str, Layout]
    parts: dict[str, list[Path]]
    original_entries: list[Path]
    fluxes: Path | None = None  # a second Hi-GAL file, for the columns that the first may lack
    loosely_named: list[Path] = field(default_factory=list)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def originals(self) -> dict[str, Path]:
        return {self.name_of(path): path for entry in self.original_entries for path in _expanded(entry)}

    def notice_unread(self, joined: Collection[Path] = ()) -> None:
        read = {part for parts in self.parts.values() for part in parts}.union(joined)
        for entry in self.original_entries:
            if read.isdisjoint(_expanded(entry)):
                log.warning(
                    f"{entry} is not read. If it is part of a catalogue, "
                    "put all the parts in one folder named after the catalogue."
                )


def select(data: Path, spec: Spec) -> Selection:
    """Saved arrays have no layouts, so there is nothing to import in them."""
    if source_kind(data, spec) == "catalogues":
        return _catalogues(data, spec)
    inputs, table = find_inputs(data, spec), spec.protocol.table
    if table is None:
        return Selection(data, {}, {}, [])
    layout = replace(table_layout(table), missing_values=table.missing_values)
    parts = inputs.parts[TABLE]
    entry = parts[0] if parts[0].parent == inputs.root else parts[0].parent
    return Selection(inputs.root, {TABLE: layout}, {TABLE: parts}, [entry])


def _catalogues(data: Path, spec: Spec) -> Selection:
    """An entry with a catalogue's exact name is that catalogue; failing that, the one whose name starts with it."""
    layouts, present = spec.columns.catalogues, entries(data)
    similar = {name: [entry for entry in present if entry.name.lower().startswith(name)] for name in layouts}
    fluxes = [entry for entry in similar[HIGAL] if stem_of(entry).endswith(_FLUX_FILE_ENDING) and entry.is_file()]
    found = {
        name: [entry for entry in own if stem_of(entry) == name] or [entry for entry in own if entry not in fluxes]
        for name, own in similar.items()
    }
    loosely_named = [entry for name, own in found.items() for entry in own if stem_of(entry) != name]
    if not loosely_named:
        find_inputs(data, spec)  # for its refusals
    for name, own in found.items():
        if len(own) != 1:
            problem = f"{' and '.join(entry.name for entry in own)} could each be {name}" if own else f"has no {name}.*"
            raise InputError(f"{data}: {problem}. Give one file, or a folder named {name} that holds its parts.")
    parts = {name: parts_of(own[0]) for name, own in found.items()}
    originals = [entry for own in similar.values() for entry in own]
    return Selection(data, layouts, parts, originals, fluxes[0] if len(fluxes) == 1 else None, loosely_named)


def _expanded(entry: Path) -> list[Path]:
    return [path for inner in entries(entry) for path in _expanded(inner)] if entry.is_dir() else [entry]
