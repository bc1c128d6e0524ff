"""Hi-GAL: every clump, and the parents among them (A1)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..reading.cells import Bools, Cells, Floats, Ints, is_null, refuse_repeats
from ..reading.files import InputTable, gather
from ..spec.study import Study
from .cohort import count


@dataclass(frozen=True)
class Clumps:
    designations: pa.Array
    rows: Ints
    glon: Floats
    glat: Floats
    parents: Ints  # which clumps are parents, in order of designation
    values: dict[str, Floats]  # each numeric column, for the parents in that order
    screen: dict[str, int]


def read_clumps(table: InputTable, study: Study) -> Clumps:
    names: list[pa.Array] = []
    screen: Counter[str] = Counter()
    columns = [name for name, column in table.layout.columns.items() if column.kind == "number"]
    values: dict[str, list[Floats]] = {name: [] for name in columns}

    def convert(block: Cells) -> dict[str, Floats | Ints | Bools]:
        designations, position = block.text("designation"), _positions(block)
        nulls = np.array([is_null(designations), *map(np.isnan, position)])
        blank = np.asarray(nulls.all(axis=0))
        block.refuse(nulls.any(axis=0) & ~blank, "A1", "the designation or a coordinate is null")
        screen.update(rows=len(block), blank=count(blank))
        names.append(designations.drop_null())
        cells = block.where(~blank)
        distance = cells.numbers("dist")
        is_parent = _select_parents(cells.numbers("evol_flag"), distance, study, screen)
        parents = cells.where(is_parent)
        for name in columns:
            values[name].append(parents.numbers(name))
        glon, glat = position[0][~blank], position[1][~blank]
        return {"rows": cells.rows, "glon": glon, "glat": glat, "dist": distance, "is_parent": is_parent}

    clumps = gather(table.blocks(), convert)
    designations = pa.concat_arrays(names)
    refuse_repeats(designations, "A1", "designation")
    parents = np.flatnonzero(clumps["is_parent"])
    _refuse_implausible(len(parents), clumps["dist"], study)
    order = pc.sort_indices(designations.take(parents)).to_numpy()
    ordered = {name: np.concatenate(pieces)[order] for name, pieces in values.items()}
    return Clumps(designations, clumps["rows"], clumps["glon"], clumps["glat"], parents[order], ordered, dict(screen))


def _positions(cells: Cells) -> tuple[Floats, ...]:
    return *cells.position("glon", "glat"), *cells.position("ra", "dec")


def _select_parents(stage: Floats, distance: Floats, study: Study, screen: Counter[str]) -> Bools:
    rules = study.protocol.catalogues.parent
    at_stage = stage == rules.evol_flag
    placed = at_stage & (distance > 0)
    is_parent: Bools = placed & (distance <= rules.max_distance_kpc)
    screen.update(
        other_stage=count(~at_stage),
        no_distance=count(at_stage & ~placed),
        too_far=count(placed & ~is_parent),
        parents=count(is_parent),
    )
    return is_parent


def _refuse_implausible(parents: int, distance: Floats, study: Study) -> None:
    if not parents:
        raise InputError("A7", "no Hi-GAL clump is a parent")
    if np.median(distance[distance > 0]) > study.columns.max_median_distance_kpc:
        raise InputError("A7", "the Hi-GAL distances are too large to be in kiloparsecs")
