"""MALT90: the edges between records and clumps (A2), and the labels (A10)."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..reading.cells import Bools, Cells, Floats, Ints, Texts, refuse_repeats
from ..reading.files import InputTable, gather
from ..spec.protocol import Molecular
from ..spec.study import Study
from .clumps import Clumps
from .cohort import NEGATIVE, POSITIVE, UNKNOWN, Labels, count, spread
from .sky import Pairs, Targets, distinct_positions
from .splits import Link

MARGINAL = "M"
OTHER_NOTATIONS = {"YES", "NO", "TRUE", "FALSE", "T", "F", "1", "0", "1.0", "0.0"}
MIN_FOREIGN_FLAGS = 10


@dataclass(frozen=True)
class Gas:
    """For each parent, what MALT90 says of it."""

    edges: Ints
    unambiguous: Bools
    record_row: Floats
    values: dict[str, Floats]  # each line column; NaN unless unambiguous
    labels: Labels
    link: Link
    ledger: dict[str, NDArray[Any]]
    screen: dict[str, int]


def match_gas(table: InputTable, clumps: Clumps, study: Study) -> Gas:
    rules, parents = study.protocol.catalogues.molecular, len(clumps.parents)
    records = gather(table.blocks(), _identify)
    placed = ~np.isnan(records["glon"] + records["glat"])
    refuse_repeats(pa.array(records["id"][placed], pa.string()), "A2", "MALT90 ID")
    edges = _find_edges(records["glon"], records["glat"], placed, clumps, study)
    parent_of = np.full(len(clumps.rows), -1)
    parent_of[clumps.parents] = np.arange(parents)
    of_parent = parent_of[edges.point] >= 0
    parent, record = parent_of[edges.point[of_parent]], edges.target[of_parent]
    edge_counts = np.bincount(parent, minlength=parents)
    alone = (edge_counts[parent] == 1) & (np.bincount(edges.target)[record] == 1)
    own_record = np.full(parents, -1)
    own_record[parent[alone]] = record[alone]
    values = _measure(table, own_record, rules)
    screen = {
        "rows": len(placed),
        "no_position": count(~placed),
        "positions": len(distinct_positions(records["glon"][placed], records["glat"][placed])[0]),
        "edges": len(edges.point),
        "parents_with_edge": count(edge_counts),
        "unambiguous": count(alone),
    }
    return Gas(
        edges=edge_counts,
        unambiguous=own_record >= 0,
        record_row=spread(records["row"], own_record),
        labels=np.nan_to_num(values.pop("label"), nan=UNKNOWN).astype(np.int8),
        values=values,
        link=(parent, distinct_positions(records["glon"][record], records["glat"][record])[2]),
        ledger=_ledger(edges, of_parent, clumps, records, study),
        screen=screen,
    )


def _identify(cells: Cells) -> dict[str, NDArray[Any]]:
    glon, glat = cells.position("GLON", "GLAT")
    return {"row": cells.rows, "glon": glon, "glat": glat, "id": cells.texts("ID"), "name": cells.texts("Name")}


def _find_edges(glon: Floats, glat: Floats, placed: Bools, clumps: Clumps, study: Study) -> Pairs:
    """Pairs of clump and record."""
    protocol = study.protocol
    targets = Targets(glon[placed], glat[placed], protocol.catalogues.molecular.radius_arcsec, protocol.sky)
    edges = targets.pairs(clumps.glon, clumps.glat)
    if placed.any() and not len(edges.point):
        raise InputError("A7", "no MALT90 record lies near a clump")
    return edges._replace(target=np.flatnonzero(placed)[edges.target])


def _measure(table: InputTable, own_record: Ints, rules: Molecular) -> dict[str, Floats]:
    """The line columns and the label of each parent's own record. No other record is converted."""
    lines = [name for name, column in table.layout.columns.items() if column.kind == "number"]
    rows = np.unique(own_record[own_record >= 0]) + 1

    def convert(block: Cells) -> dict[str, NDArray[Any]]:
        cells = block.where(np.isin(block.rows, rows))
        flags = {name: pc.ascii_upper(cells.text(name)).to_numpy(zero_copy_only=False) for name in rules.withheld}
        return {name: cells.numbers(name) for name in lines} | flags

    columns = gather(table.blocks(), convert)
    flags = {name: columns.pop(name) for name in rules.withheld}
    if table.rules.version > 1:
        for name, column in flags.items():
            refuse_foreign_flags(name, column, rules)
    columns["label"] = _labels(np.array(list(flags.values())), rules)
    index = np.where(own_record >= 0, np.searchsorted(rows, own_record + 1), -1)
    return {name: spread(values, index) for name, values in columns.items()}


def refuse_foreign_flags(name: str, flags: Texts, rules: Molecular) -> None:
    """Flags in another notation would make every label unknown."""
    given = Counter(flag for flag in flags if flag is not None)
    foreign = given.keys() - {rules.detected, rules.not_detected, MARGINAL}
    worded = sum(given[flag] for flag in foreign if any(map(str.isalnum, flag)))
    if foreign & OTHER_NOTATIONS or (worded >= MIN_FOREIGN_FLAGS and 2 * worded > given.total()):
        raise InputError("A10", f"{name} has flags other than {rules.detected} and {rules.not_detected}")


def _labels(flags: Texts, rules: Molecular) -> Ints:
    """`flags` is lines by records."""
    detected, not_detected = (flags == rules.detected).any(axis=0), (flags == rules.not_detected).all(axis=0)
    return np.select([detected, not_detected], [POSITIVE, NEGATIVE], UNKNOWN)


def _ledger(
    edges: Pairs, of_parent: Bools, clumps: Clumps, records: dict[str, NDArray[Any]], study: Study
) -> dict[str, NDArray[Any]]:
    inner_radius = study.protocol.catalogues.molecular.inner_radius_arcsec + study.protocol.sky.slack_arcsec
    ledger = {
        "designation": clumps.designations.take(edges.point).to_numpy(zero_copy_only=False),
        "higal_row": clumps.rows[edges.point],
        "is_parent": of_parent,
        "malt90_row": records["row"][edges.target],
        "malt90_id": records["id"][edges.target],
        "malt90_name": records["name"][edges.target],
        "separation_arcsec": edges.arcsec,
        "within_inner_radius": edges.arcsec <= inner_radius,
    }
    order = np.lexsort((edges.target, ledger["designation"]))
    return {name: values[order] for name, values in ledger.items()}
