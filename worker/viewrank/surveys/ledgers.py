"""The tables that keep every join, the rejected ones too (A11)."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.arrays import Floats, Ints
from viewrank.spec.protocol import Protocol
from viewrank.surveys.anchors import AnchorPositions, Anchors, Candidates
from viewrank.surveys.higal import Clumps
from viewrank.surveys.light_curves import LightCurves, Visits
from viewrank.surveys.molecular import MolecularEdges


def parents_ledger(
    clumps: Clumps, edges: MolecularEdges, anchor_rows: Ints, positions: AnchorPositions, curves: LightCurves
) -> pa.Table:
    def per_parent(values: Ints | Floats, elsewhere: float = 0) -> NDArray[Any]:
        column = np.full(len(clumps.parents), elsewhere, values.dtype)
        column[positions.parents] = values
        return column

    allwise_row = per_parent(anchor_rows)
    span = per_parent(curves.span_days[positions.position], np.nan)
    return pa.table(
        {
            "designation": clumps.names.take(clumps.parents),
            "higal_row": clumps.numbered[clumps.parents],
            "molecular_edges": edges.per_parent,
            "malt90_row": pa.array(edges.record_of + 1, mask=~edges.unambiguous),
            "allwise_row": pa.array(allwise_row, mask=allwise_row == 0),
            "neowise_rows": per_parent(curves.near[positions.position]),
            "neowise_retained": per_parent(curves.retained[positions.position]),
            "supported_visits": per_parent(curves.supported_visits[positions.position]),
            "span_days": pa.array(span, mask=np.isnan(span)),
        }
    )


def edges_ledger(clumps: Clumps, edges: MolecularEdges, protocol: Protocol) -> pa.Table:
    pairs = edges.pairs
    inner_radius = protocol.catalogues.molecular.inner_radius_arcsec + protocol.sky.slack_arcsec
    table = pa.table(
        {
            "designation": clumps.names.take(pairs.point),
            "higal_row": clumps.numbered[pairs.point],
            "is_parent": edges.parent >= 0,
            "malt90_row": pairs.target + 1,
            "malt90_id": edges.ids.take(pairs.target),
            "malt90_name": edges.names.take(pairs.target),
            "separation_arcsec": pairs.separation,
            "within_inner_radius": pairs.separation <= inner_radius,
        }
    )
    return table.take(pc.sort_indices(table, [("designation", "ascending"), ("malt90_row", "ascending")]))


def anchors_ledger(clumps: Clumps, candidates: Candidates, anchors: Anchors) -> pa.Table:
    return pa.table(
        {
            "designation": clumps.names.take(clumps.parents[candidates.parent]),
            "allwise_row": candidates.numbered,
            "allwise_id": pa.array(anchors.names, pa.string()),
            "ra": candidates.ra,
            "dec": candidates.dec,
            "separation_arcsec": candidates.separation,
            "chosen": np.isin(np.arange(len(candidates.parent)), anchors.chosen),
        }
    )


def visits_ledger(clumps: Clumps, positions: AnchorPositions, visits: Visits) -> pa.Table:
    """Parents that share an anchor each list its visits."""
    first, after = (np.searchsorted(visits.anchor, positions.position + step) for step in (0, 1))
    counts = after - first
    ordinal = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    at = np.repeat(first, counts) + ordinal
    return pa.table(
        {
            "designation": clumps.names.take(clumps.parents[np.repeat(positions.parents, counts)]),
            "visit": ordinal,
            "rows": visits.rows[at],
            "mjd": visits.mjd[at],
            "magnitude": visits.magnitude[at],
            "variance": visits.variance[at],
            "supported": visits.supported[at],
        }
    )
