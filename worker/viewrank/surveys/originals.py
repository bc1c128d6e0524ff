"""The four catalogues as the archives and the published study name and lay them out (F13). Light to import."""

import re
from pathlib import Path

from viewrank.cohort.inputs import find_entries
from viewrank.errors import InputError
from viewrank.io.copies import Lookalike, Selection, Supplement
from viewrank.io.parts import entries, parts_of, stem_of
from viewrank.spec import Spec

_FLUX_FILE_ENDING = "_fir"  # the published study's higal360_fir.csv
_ALL_SKY = {
    name: Lookalike(re.compile(r"all-?sky|II[/_]311", re.IGNORECASE), "the older WISE All-Sky release", right)
    for name, right in (("allwise", "AllWISE (allwise_p3as_psd, II/328)"), ("neowise", "NEOWISE-R (neowiser_p1bs_psd)"))
}


def select_catalogues(data: Path, spec: Spec) -> Selection:
    """An entry with a catalogue's exact name is that catalogue; failing that, the one whose name starts with it."""
    layouts, present = spec.columns.catalogues, entries(data)
    similar = {name: [entry for entry in present if entry.name.lower().startswith(name)] for name in layouts}
    fluxes = [entry for entry in similar["higal"] if stem_of(entry).endswith(_FLUX_FILE_ENDING) and entry.is_file()]
    found = {
        name: [entry for entry in own if stem_of(entry) == name] or [entry for entry in own if entry not in fluxes]
        for name, own in similar.items()
    }
    loosely_named = any(stem_of(entry) != name for name, own in found.items() for entry in own)
    if not loosely_named:
        find_entries(data, layouts)  # for its refusals
    for name, own in found.items():
        if len(own) != 1:
            problem = f"{' and '.join(entry.name for entry in own)} could each be {name}" if own else f"has no {name}.*"
            raise InputError(f"{data}: {problem}. Give one file, or a folder named {name} that holds its parts.")
    return Selection(
        data,
        layouts,
        spec.columns,
        parts={name: parts_of(own[0], data) for name, own in found.items()},
        entries=similar,
        supplements={"higal": Supplement(fluxes[0], key="designation")} if len(fluxes) == 1 else {},
        lookalikes=_ALL_SKY,
        renames=loosely_named,
    )
