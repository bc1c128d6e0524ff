"""The four catalogues as a source: positions first, then measurements and ledgers (A11), and the labels apart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from viewrank.arrays import Codes, Floats, Ints, count
from viewrank.cohort.inputs import Inputs
from viewrank.cohort.sky import runs
from viewrank.cohort.source import Measured, Measurements
from viewrank.errors import InputError
from viewrank.io.layout import locate_columns
from viewrank.io.reader import Catalogue, read_header
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.spec.protocol import Protocol
from viewrank.spec.table_study import Feature
from viewrank.study.cohort import Population
from viewrank.study.splits import make_splits, on_circle
from viewrank.surveys.allwise import AnchorPositions, Anchors, Candidates, anchor_positions, find_candidates
from viewrank.surveys.higal import Clumps, read_clumps
from viewrank.surveys.malt90 import GasLines, MolecularEdges, find_edges, read_labels
from viewrank.surveys.neowise import Exposures, LightCurves, Visits, light_curves, read_exposures
from viewrank.surveys.records import VIZIER_DEFAULT_ROWS, NeowiseScreen, Screens

_OF_POSITIVE: dict[str, Callable[[Floats], Floats]] = {"positive": np.positive, "log10": np.log10, "ln": np.log}


class Survey:
    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        self._protocol = protocol = spec.protocol
        self._files = {
            name: Catalogue(inputs.parts[name], layout, spec.columns)
            for name, layout in spec.columns.catalogues.items()
        }
        _check_headers(list(self._files.values()))
        self._clumps = read_clumps(
            self._files["higal"], protocol.catalogues.parent, spec.columns.max_median_distance_kpc
        )
        sky = {axis: self._clumps.parent_cells.numbers(axis) for axis in ("glon", "glat", "ra", "dec")}
        sky["glon"] = on_circle(sky["glon"])
        self._edges = find_edges(self._files["malt90"], self._clumps, protocol)
        self._candidates = find_candidates(self._files["allwise"], sky["ra"], sky["dec"], protocol)
        self._positions = anchor_positions(self._candidates)
        links = [self._edges.links, (self._positions.parents, self._positions.position)]
        self.views = protocol.views
        self.population = Population(
            ids=self._clumps.names.take(self._clumps.parents).to_pylist(),
            coordinates=sky,
            splits=make_splits(sky, links, protocol),
            can_have_label=self._edges.unambiguous,
        )

    def measure(self) -> Measurements:
        protocol, clumps = self._protocol, self._clumps
        anchors = Anchors(self._files["allwise"], self._candidates, len(self.population), protocol)
        lines = GasLines(self._files["malt90"], self._edges, protocol)
        exposures = read_exposures(self._files["neowise"], self._positions, protocol)
        curves = light_curves(exposures, protocol.catalogues.temporal)
        features: dict[str, Measured] = {}
        for feature in protocol.features:
            features[feature.name] = self._feature(feature, features, anchors, curves, lines)

        screens = self._screens(exposures, curves)
        _notice_losses(screens)
        anchor_rows = self._candidates.numbered[anchors.chosen]
        tables = {
            "parents": _parents_ledger(clumps, self._edges, anchor_rows, self._positions, curves),
            "molecular_edges": _edges_ledger(clumps, self._edges, protocol),
            "anchors": _anchors_ledger(clumps, self._candidates, anchors),
            "visits": _visits_ledger(clumps, self._positions, curves.visits),
        }
        return replace(Measurements.of(list(features.values())), ledgers=tables, records={"screens": screens})

    def labels(self) -> Codes:
        return read_labels(self._files["malt90"], self._edges, self._protocol)

    def _feature(
        self, feature: Feature, earlier: dict[str, Measured], anchors: Anchors, curves: LightCurves, lines: GasLines
    ) -> Measured:
        """The rules of A8."""
        codes, first, last = self._protocol.reasons, feature.of[0], feature.of[-1]
        match feature.rule:
            case "difference":
                return earlier[first].minus(earlier[last])
            case "wise_magnitude":
                return anchors.magnitude(first)
            case "wise_colour":
                return anchors.magnitude(first).minus(anchors.magnitude(last))
            case "light_curve":
                observed = Measured.of(curves.near.astype(float), codes).unless(curves.near == 0, codes.absent)
                statistic = observed.apply(lambda _: curves.statistics[first])
                return statistic.at(self._positions.position).spread(self._positions.parents, len(self.population))
            case rule if rule in lines.RULES:
                return lines.measure(feature)
            case rule:
                value, *error = map(self._clumps.parent_cells.numbers, feature.of)
                measured = Measured.of(value, codes).unless(value <= 0, codes.censored).apply(_OF_POSITIVE[rule])
                return measured.unless(~(error[0] > 0), codes.failed_quality) if error else measured

    def _screens(self, exposures: Exposures, curves: LightCurves) -> Screens:
        counted = ("rows", "no_position", "near_anchor", "passed", "duplicates", "retained")
        neowise = NeowiseScreen(
            **{name: exposures.counts[name] for name in counted},
            failed=exposures.failed,
            supported=count(curves.supported[self._positions.position]),
        )
        return Screens(FORMAT_VERSION, self._clumps.screen, self._edges.screen, self._candidates.screen, neowise)


def _check_headers(catalogues: list[Catalogue]) -> None:
    """Before any row is read, so that one error names all that is missing from all four."""
    problems = []
    for catalogue in catalogues:
        try:
            for part in catalogue.parts:
                locate_columns(read_header(part.path), catalogue.layout, part.path)
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))


def _notice_losses(screens: Screens) -> None:
    if screens.higal.blank:
        log.warning(f"higal: blank rows set aside: {screens.higal.blank:,}")
    for name, screen in (("malt90", screens.malt90), ("allwise", screens.allwise), ("neowise", screens.neowise)):
        if not screen.rows:
            log.warning(f"{name} has a header and no rows, so what it measures is absent for every clump.")
        elif screen.no_position:
            log.warning(f"{name}: rows without a position set aside: {screen.no_position:,} of {screen.rows:,}")
        if screen.rows == VIZIER_DEFAULT_ROWS:
            log.warning(f"{name} has exactly {screen.rows} rows, VizieR's default limit, so it may be cut short.")
    if screens.neowise.rows and not screens.allwise.anchored:
        log.warning("neowise is not used, since without AllWISE no clump has an anchor.")
    elif screens.neowise.near_anchor and not screens.neowise.passed:
        log.warning(f"neowise: no row near an anchor passes the screen. Failures: {screens.neowise.failed}")


def _parents_ledger(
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


def _edges_ledger(clumps: Clumps, edges: MolecularEdges, protocol: Protocol) -> pa.Table:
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


def _anchors_ledger(clumps: Clumps, candidates: Candidates, anchors: Anchors) -> pa.Table:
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


def _visits_ledger(clumps: Clumps, positions: AnchorPositions, visits: Visits) -> pa.Table:
    """Parents that share an anchor each list its visits."""
    first, after = (np.searchsorted(visits.anchor, positions.position + step) for step in (0, 1))
    which, at = runs(first, after - first)
    return pa.table(
        {
            "designation": clumps.names.take(clumps.parents[positions.parents[which]]),
            "visit": at - first[which],
            "rows": visits.rows[at],
            "mjd": visits.mjd[at],
            "magnitude": visits.magnitude[at],
            "variance": visits.variance[at],
            "supported": visits.supported[at],
        }
    )
