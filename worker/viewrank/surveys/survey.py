"""The four catalogues as a source: positions first, then measurements, and the labels last and apart."""

from viewrank.arrays import Codes, count
from viewrank.cohort.inputs import Inputs
from viewrank.cohort.source import Measured, Measurements, transformed
from viewrank.errors import InputError
from viewrank.io.layout import locate_columns
from viewrank.io.reader import Catalogue, read_header
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.spec.protocol import Feature
from viewrank.study.cohort import Population
from viewrank.study.splits import make_splits, on_circle
from viewrank.surveys import ledgers
from viewrank.surveys.anchors import Anchors, anchor_positions, find_candidates
from viewrank.surveys.higal import read_clumps
from viewrank.surveys.light_curves import LightCurves, light_curves
from viewrank.surveys.molecular import GasLines, find_edges, read_labels
from viewrank.surveys.neowise import Exposures, read_exposures
from viewrank.surveys.screens import VIZIER_DEFAULT_ROWS, NeowiseScreen, Screens


class Survey:
    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        self._protocol = protocol = spec.protocol
        self._files = {
            name: Catalogue(inputs.parts[name], layout, spec.columns)
            for name, layout in spec.columns.catalogues.items()
        }
        _check_headers(list(self._files.values()))
        self._clumps = read_clumps(self._files["higal"], protocol.catalogues.parent)
        sky = {axis: self._clumps.parent_cells.numbers(axis) for axis in ("glon", "glat", "ra", "dec")}
        sky["glon"] = on_circle(sky["glon"])
        self._edges = find_edges(self._files["malt90"], self._clumps, protocol)
        self._candidates = find_candidates(self._files["allwise"], sky["ra"], sky["dec"], protocol)
        self._positions = anchor_positions(self._candidates)
        links = [self._edges.links, (self._positions.parents, self._positions.position)]
        self.population = Population(
            ids=self._clumps.names.take(self._clumps.parents).to_pylist(),
            coordinates=sky,
            splits=make_splits(sky["glon"], links, protocol.splits),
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
            "parents": ledgers.parents_ledger(clumps, self._edges, anchor_rows, self._positions, curves),
            "molecular_edges": ledgers.edges_ledger(clumps, self._edges, protocol),
            "anchors": ledgers.anchors_ledger(clumps, self._candidates, anchors),
            "visits": ledgers.visits_ledger(clumps, self._positions, curves.visits),
        }
        return Measurements.of(list(features.values()), tables, screens)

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
                measured = transformed(value, rule, codes)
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
                locate_columns(read_header(part), catalogue.layout, part)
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
