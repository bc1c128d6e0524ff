"""What `viewrank inspect` prints."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from viewrank.data import Data
from viewrank.preflight import FeatureCoverage, Preflight
from viewrank.report.table import Table, paragraph
from viewrank.spec import Spec
from viewrank.surveys.records import Screens

_MOST_FILES = 20
_WIDE = 24  # features in a view


def inspection_text(found: Preflight, data: Data, spec: Spec) -> str:
    return "\n\n".join(_paragraphs(found, data, spec))


def _paragraphs(found: Preflight, data: Data, spec: Spec) -> Iterator[str]:
    yield (
        f"{'SIMULATED data. ' * found.simulated}{found.requested:,} requested rows, of which {found.can_have_label:,} "
        "can have a label. No label was read."
    )
    yield "\n".join(_files(found, data))
    if found.screens:
        yield "\n".join(paragraph(line, indent="  ") for line in _joins(found.screens))
    if found.joins:
        yield _own_joins(found).text()
    if unread := [name for name in spec.protocol.join if name not in (join.name for join in found.joins)]:
        yield paragraph(f"Not read yet, since they hold the label or awaited scores: {', '.join(unread)}.")
    if spec.protocol.table:
        yield _features(found).text()
    yield Table.of(
        ["view", "rows with it", "that can have a label"], [[c.view, c.rows, c.can_have_label] for c in found.coverage]
    ).text()
    yield Table.of(
        ["fold", "held out", "training", "lost to buffer", "can have a label: held out", "and training"],
        [
            [f.fold, f.held_out, f.training, f.buffered, f.held_out_can_have_label, f.training_can_have_label]
            for f in found.folds
        ],
    ).text()
    yield Table.of(
        ["", "predicted", "budget", "fits"],
        [
            [f.resource, f"{f.predicted:g}", "none" if f.budget is None else f"{f.budget:g}", f.fits]
            for f in found.forecasts
        ],
    ).text()
    yield "\n".join(map(paragraph, _conclusions(found, spec)))


def _files(found: Preflight, data: Data) -> Iterator[str]:
    yield f"Read from {data.plain}" + (f", an imported copy of {data.given}:" if data.imported_copy else ":")
    for file in found.files[:_MOST_FILES]:
        aliases = ", ".join(f"{title} as {column}" for column, title in file.renamed.items())
        line = f"{file.path} ({file.bytes:,} bytes)" + (f"; read {aliases}" if aliases else "")
        yield paragraph(f"  {line}", indent="    ")
    if rest := found.files[_MOST_FILES:]:
        yield f"  and {len(rest):,} more files ({sum(file.bytes for file in rest):,} bytes)"


def _own_joins(found: Preflight) -> Table:
    rows = [
        [
            join.name,
            join.rows,
            join.matched,
            f"{join.matched / found.requested:.1%}",
            "by key" if join.median_separation_arcsec is None else f'{join.median_separation_arcsec:.2f}"',
            join.with_rivals,
            join.sharing,
        ]
        for join in found.joins
    ]
    return Table.of(["join", "its rows", "matched", "share", "median separation", "with a rival", "shared"], rows)


def _features(found: Preflight) -> Table:
    """A vector's elements share a line if they have the same coverage, and so do the neighbours in a wide view."""
    widths, rows = Counter(feature.view for feature in found.features), []

    def line(own: FeatureCoverage) -> object:
        return own.view, own.rows, own.missing, widths[own.view] > _WIDE or own.name.partition("[")[0]

    for _, run in groupby(found.features, line):
        first, *others = run
        name = f"{first.name} and {len(others):,} more" if others else first.name
        why = ", ".join(f"{missing:,} {reason.replace('_', ' ')}" for reason, missing in first.missing.items())
        rows.append([name, first.view, first.rows, f"{first.rows / found.requested:.1%}", why])
    return Table.of(["feature", "view", "rows with it", "share", "missing"], rows)


def _joins(screens: Screens) -> Iterator[str]:
    higal, malt90, allwise, neowise = screens.higal, screens.malt90, screens.allwise, screens.neowise
    yield (
        f"Hi-GAL: {higal.rows:,} rows give {higal.parents:,} parents; {higal.other_stage:,} are at another stage, "
        f"{higal.no_distance:,} have no distance, {higal.too_far:,} are too far and {higal.blank:,} are blank."
    )
    yield (
        f"MALT90: {malt90.rows:,} rows at {malt90.positions:,} positions ({malt90.no_position:,} without one) make "
        f"{malt90.edges:,} edges; {malt90.parents_with_edge:,} parents have one, {malt90.unambiguous:,} unambiguously."
    )
    yield (
        f"AllWISE: {allwise.rows:,} rows ({allwise.no_position:,} without a position) give {allwise.candidates:,} "
        f"candidates and anchor {allwise.anchored:,} parents."
    )
    failures = ", ".join(f"{test} {failed:,}" for test, failed in neowise.failed.items())
    yield (
        f"NEOWISE: {neowise.rows:,} rows ({neowise.no_position:,} without a position), {neowise.near_anchor:,} near an "
        f"anchor, of which {neowise.passed:,} pass (failures: {failures}); {neowise.duplicates:,} duplicates; "
        f"{neowise.supported:,} parents have a supported light curve."
    )


def _conclusions(found: Preflight, spec: Spec) -> Iterator[str]:
    gates = spec.protocol.gates
    for coverage in found.coverage:
        if not coverage.can_have_label:
            yield f"No row that can have a label has the {coverage.view} view, so the labels cannot test that view."
    if found.can_have_label < gates.min_positives + gates.min_negatives:
        yield "Too few rows can have a label for the gates: the verdict will be insufficient evidence."
    for fold in found.folds:
        if fold.held_out and fold.training_can_have_label < gates.min_training_positives + gates.min_training_negatives:
            yield f"Fold {fold.fold} cannot have enough training labels: the verdict will be insufficient evidence."
    yield _whether_it_fits(found)


def _whether_it_fits(found: Preflight) -> str:
    assumed = f"With {found.assumed_training_labels:,} training labels in a fold, the run"
    if over := [forecast.resource.partition(",")[0] for forecast in found.forecasts if not forecast.fits]:
        return f"{assumed} may not fit: {', '.join(over)}. Raise [budgets] in the spec, or give it more room."
    if found.most_training_labels >= max(fold.training_can_have_label for fold in found.folds):
        return "The run should fit, even if every row that can have a label has one."
    return f"{assumed} should fit. With more it will be refused before any fitting, and told what it needs."
