"""A cohort from the four catalogues, with its ledgers (A1 to A12)."""

from pathlib import Path

import numpy as np

from ..reading.cells import Ints, Texts
from ..reading.files import InputTable
from ..spec.study import Study
from .anchors import match_anchors
from .clumps import Clumps, read_clumps
from .cohort import Cohort, Ledgers, count, spread, tabulate
from .exposures import screen_exposures
from .features import Evidence
from .light_curves import make_light_curves, visit_ledger
from .molecular import match_gas
from .sky import COORDINATES, reduce_longitude
from .splits import make_splits


def from_catalogues(parts: dict[str, list[Path]], study: Study) -> tuple[Cohort, Ledgers]:
    protocol = study.protocol
    tables = {name: InputTable(parts[name], layout, study.columns) for name, layout in study.columns.catalogues.items()}
    clumps = read_clumps(tables["higal"], study)
    designations = clumps.designations.take(clumps.parents).to_numpy(zero_copy_only=False)
    gas = match_gas(tables["malt90"], clumps, study)
    anchors = match_anchors(tables["allwise"], designations, clumps.values["ra"], clumps.values["dec"], study)
    exposures = screen_exposures(tables["neowise"], anchors, study)
    curves = make_light_curves(exposures, protocol.catalogues.temporal)
    evidence = Evidence(protocol, clumps.values, gas, anchors, curves, _tally(exposures.belonging, anchors.position))
    features, reasons = tabulate(evidence.measures(), protocol.reasons)
    positions = {name: clumps.values[name] for name in COORDINATES} | {"glon": reduce_longitude(clumps.values["glon"])}
    anchored = np.flatnonzero(anchors.position >= 0)
    splits = make_splits(positions["glon"], [gas.link, (anchored, anchors.position[anchored])], study.strips)
    cohort = Cohort(designations, positions, gas.unambiguous, splits, features, reasons, gas.labels)
    return cohort, _ledgers(designations, clumps, evidence, exposures.screen)


def _tally(by_position: Ints, position: Ints) -> Ints:
    """A count for each parent, which is 0 without an anchor."""
    by_parent: Ints = np.append(by_position, 0)[position]
    return by_parent


def _ledgers(designations: Texts, clumps: Clumps, evidence: Evidence, neowise: dict[str, object]) -> Ledgers:
    gas, anchors, curves = evidence.gas, evidence.anchors, evidence.curves
    parents = {
        "designation": designations,
        "higal_row": clumps.rows[clumps.parents],
        "molecular_edges": gas.edges,
        "malt90_row": gas.record_row,
        "allwise_row": anchors.row,
        "neowise_rows": evidence.neowise_rows,
        "neowise_retained": _tally(curves.retained, anchors.position),
        "supported_visits": _tally(curves.supported_visits, anchors.position),
        "span_days": spread(curves.span_days, anchors.position),
    }
    visits = visit_ledger(curves.visits, anchors.position, designations)
    supported = count(spread(curves.supported, anchors.position) == 1)
    return Ledgers(
        tables={"molecular_edges": gas.ledger, "anchors": anchors.ledger, "visits": visits, "parents": parents},
        screens={
            "higal": clumps.screen,
            "malt90": gas.screen,
            "allwise": anchors.screen,
            "neowise": neowise | {"supported": supported},
        },
    )
