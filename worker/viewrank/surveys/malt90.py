"""MALT90: edges to clumps, gas features, and the withheld label (A2, A8, A10)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from viewrank.arrays import Codes, Flags, Ints, blocks, count
from viewrank.cohort.sky import Pairs, SkyIndex, distinct_positions
from viewrank.cohort.source import Measured, refuse_repeats
from viewrank.errors import InputError
from viewrank.io.cells import Gathered
from viewrank.io.reader import Catalogue
from viewrank.spec.protocol import MolecularRule, Protocol
from viewrank.spec.table_study import Feature
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN
from viewrank.study.splits import Links
from viewrank.surveys.higal import Clumps
from viewrank.surveys.records import Malt90Screen

_MARGINAL = "M"
_TRUTH_VALUES = {"YES", "NO", "TRUE", "FALSE", "T", "F", "1", "0", "1.0", "0.0"}
_MANY_FLAGS = 10


@dataclass(frozen=True)
class MolecularEdges:
    """Every pair of a clump (point) and a record (target, counted from 0), whether or not it is ambiguous."""

    pairs: Pairs
    parent: Ints  # for each edge, the clump's place among the parents, or -1
    ids: pa.Array
    names: pa.Array
    per_parent: Ints
    record_of: Ints  # for each parent, its one unshared record, or -1
    links: Links
    screen: Malt90Screen

    @property
    def unambiguous(self) -> Flags:
        return self.record_of >= 0


def find_edges(malt90: Catalogue, clumps: Clumps, protocol: Protocol) -> MolecularEdges:
    """Reads names and positions only."""
    records = Gathered(list(malt90.stream(["ID", "Name", "GLON", "GLAT"])))
    glon = records.collect(lambda rows: rows.angles("GLON", 360))
    glat = records.collect(lambda rows: rows.angles("GLAT", 90))
    ids, names = (pa.array(records.text(column), pa.string()) for column in ("ID", "Name"))
    refuse_repeats(ids, records.numbered, malt90, "ID")
    placed = np.flatnonzero(~np.isnan(glon + glat))

    radius = protocol.catalogues.molecular.radius_arcsec
    index = SkyIndex(glon[placed], glat[placed], radius, protocol.sky)
    found = [(rows.start, index.pairs(clumps.glon[rows], clumps.glat[rows])) for rows in blocks(len(clumps.glon), 4)]
    clump = np.concatenate([start + pairs.point for start, pairs in found])
    target = np.concatenate([pairs.target for _, pairs in found])
    record = placed[target]
    if len(placed) and not len(record):
        raise InputError(
            f'{malt90}: none of its {len(placed):,} records is within {radius:g}" of a clump. '
            "Check that GLON and GLAT are Galactic degrees, and that both catalogues cover the same sky."
        )

    place_of = np.full(len(clumps.glon), -1)
    place_of[clumps.parents] = np.arange(len(clumps.parents))
    parent = place_of[clump]
    to_parent = parent >= 0
    per_parent = np.bincount(parent[to_parent], minlength=len(clumps.parents))
    sole = to_parent & (per_parent[parent] == 1) & (np.bincount(record, minlength=len(glon))[record] == 1)
    record_of = np.full(len(per_parent), -1)
    record_of[parent[sole]] = record[sole]

    positions, _, position = distinct_positions(glon[placed], glat[placed])
    screen = Malt90Screen(
        rows=len(glon),
        no_position=len(glon) - len(placed),
        positions=len(positions),
        edges=len(record),
        parents_with_edge=count(per_parent > 0),
        unambiguous=count(sole),
    )
    pairs = Pairs(clump, record, np.concatenate([pairs.separation for _, pairs in found]))
    links = parent[to_parent], position[target[to_parent]]
    return MolecularEdges(pairs, parent, ids, names, per_parent, record_of, links, screen)


class GasLines:
    """The input lines of each unambiguous parent. No withheld column is read."""

    RULES = ("line_strength", "line_width")

    def __init__(self, malt90: Catalogue, edges: MolecularEdges, protocol: Protocol) -> None:
        self._edges, self._protocol = edges, protocol
        columns = [column for feature in protocol.features if feature.rule in self.RULES for column in feature.of]
        self._records = malt90.gather(edges.record_of[edges.unambiguous] + 1, columns)

    def measure(self, feature: Feature) -> Measured:
        codes, edges = self._protocol.reasons, self._edges
        form, value, *error = map(self._records.numbers, feature.of)
        fitted = (
            Measured.of(form, codes)
            .unless(~np.isin(form, self._protocol.catalogues.molecular.fit_forms), codes.censored)
            .unless(np.isnan(value), codes.absent)
        )
        line = Measured(np.where(np.isnan(fitted.values), np.nan, value), fitted.reasons, codes)
        if feature.rule == "line_strength":
            line = line.unless(~(error[0] > 0), codes.failed_quality).apply(lambda area: np.arcsinh(area / error[0]))
        else:
            line = line.unless(value <= 0, codes.failed_quality).apply(np.log)
        parents = line.spread(np.flatnonzero(edges.unambiguous), len(edges.per_parent))
        parents.reasons[(edges.per_parent > 0) & ~edges.unambiguous] = codes.ambiguous
        return parents


def read_labels(malt90: Catalogue, edges: MolecularEdges, protocol: Protocol) -> Codes:
    rule = protocol.catalogues.molecular
    records = malt90.gather(edges.record_of[edges.unambiguous] + 1, rule.withheld)
    flags = np.array([[(flag or "").upper() for flag in records.text(column)] for column in rule.withheld], object)
    for column, own in zip(rule.withheld, flags, strict=True):
        _refuse_other_notations(f"{malt90}, column `{column}`", Counter(filter(None, own)), rule)
    labels = np.full(len(edges.per_parent), UNKNOWN, np.int8)
    labels[edges.unambiguous] = np.select(
        [(flags == rule.detected).any(axis=0), (flags == rule.not_detected).all(axis=0)], [POSITIVE, NEGATIVE], UNKNOWN
    )
    return labels


def _refuse_other_notations(place: str, flags: Counter[str], rule: MolecularRule) -> None:
    """An odd flag or two is an unknown label, but flags saved in another notation would lose every one."""
    known = (rule.detected, rule.not_detected, _MARGINAL)
    foreign = Counter({flag: n for flag, n in flags.items() if flag not in known and any(map(str.isalnum, flag))})
    if _TRUTH_VALUES & foreign.keys() or (foreign.total() >= _MANY_FLAGS and 2 * foreign.total() > flags.total()):
        shown = " and ".join(repr(flag) for flag, _ in foreign.most_common(2))
        raise InputError(
            f"{place}: has flags such as {shown}, where MALT90 writes {', '.join(known)}. "
            "Download the table again, and do not let a spreadsheet convert that column."
        )
