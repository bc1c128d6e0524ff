"""AllWISE: each parent's candidates, and its anchor among them (A3)."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..reading.cells import Bools, Cells, Floats, Ints, Texts, is_clean
from ..reading.files import InputTable, gather
from ..spec.study import Study
from .cohort import count, spread
from .sky import Targets, distinct_positions

POSITION = ("source_ra", "source_dec")
Candidates = dict[str, NDArray[Any]]  # one entry for each pair of parent and source


@dataclass(frozen=True)
class Anchors:
    ra: Floats  # of the distinct anchor positions
    dec: Floats
    position: Ints  # each parent's index into those, or -1
    row: Floats
    values: dict[str, Floats]  # each numeric column of each parent's anchor
    clean: dict[str, Bools]  # by band
    ledger: dict[str, NDArray[Any]]
    screen: dict[str, int]


def match_anchors(table: InputTable, designations: Texts, ra: Floats, dec: Floats, study: Study) -> Anchors:
    protocol, screen = study.protocol, Counter[str]()
    targets = Targets(ra, dec, protocol.catalogues.anchor.radius_arcsec, protocol.sky)
    candidates = gather(table.blocks(), lambda block: _candidates(block, targets, table, screen))
    _refuse_implausible(candidates, screen)
    chosen = _choose(candidates, len(designations), list(table.layout.columns), protocol.sky.slack_arcsec)
    anchored = candidates["parent"][chosen]
    anchor, position = np.full((2, len(designations)), -1)
    anchor[anchored] = chosen
    anchor_ra, anchor_dec, position[anchored] = distinct_positions(*(candidates[name][chosen] for name in POSITION))
    numeric = [name for name, column in table.layout.columns.items() if column.kind == "number"]
    bands = protocol.catalogues.anchor.bands
    return Anchors(
        ra=anchor_ra,
        dec=anchor_dec,
        position=position,
        row=spread(candidates["row"], anchor),
        values={name: spread(candidates[name], anchor) for name in numeric},
        clean={band: spread(is_clean(candidates["cc_flags"], bands, band), anchor) == 1 for band in bands},
        ledger=_ledger(candidates, chosen, designations),
        screen=dict(screen, candidates=len(candidates["row"]), anchored=len(chosen)),
    )


def _candidates(block: Cells, targets: Targets, table: InputTable, screen: Counter[str]) -> Candidates:
    ra, dec = block.position(*POSITION)
    screen.update(rows=len(block), no_position=count(np.isnan(ra + dec)))
    pairs = targets.pairs(ra, dec)
    cells = block.take(pairs.point)
    convert = {"number": cells.numbers, "text": cells.texts, "flags": cells.row_flags}
    columns = {name: convert[column.kind](name) for name, column in table.layout.columns.items()}
    return columns | {"parent": pairs.target, "row": cells.rows, "arcsec": pairs.arcsec}


def _refuse_implausible(candidates: Candidates, screen: Counter[str]) -> None:
    flags = candidates["cc_flags"]
    if screen["rows"] > screen["no_position"] and not len(flags):
        raise InputError("A7", "no AllWISE source lies near a parent")
    if len(flags) and not any(flags):
        raise InputError("A7", "cc_flags is null in every AllWISE candidate")


def _choose(candidates: Candidates, parents: int, columns: list[str], slack: float) -> Ints:
    """The nearest candidate of each parent. Ties are broken by content, so the order of the file cannot matter."""
    parent, least = candidates["parent"], np.full(parents, np.inf)
    np.minimum.at(least, parent, candidates["arcsec"])
    tied = np.flatnonzero(candidates["arcsec"] <= least[parent] + slack)
    keys = ["parent", *POSITION, *(name for name in columns if name not in POSITION), "row"]
    table = pa.table({key: pa.array(candidates[key][tied]) for key in keys})
    ranked = tied[pc.sort_indices(table, [(key, "ascending") for key in keys]).to_numpy()]  # nulls and NaN go last
    return np.asarray(ranked[np.unique(parent[ranked], return_index=True)[1]])


def _ledger(candidates: Candidates, chosen: Ints, designations: Texts) -> dict[str, NDArray[Any]]:
    order = np.lexsort((candidates["row"], candidates["parent"]))
    return {
        "designation": designations[candidates["parent"][order]],
        "allwise_row": candidates["row"][order],
        "allwise_id": candidates["designation"][order],
        "ra": candidates["source_ra"][order],
        "dec": candidates["source_dec"][order],
        "separation_arcsec": candidates["arcsec"][order],
        "chosen": np.isin(order, chosen),
    }
