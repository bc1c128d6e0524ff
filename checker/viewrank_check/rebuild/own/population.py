"""A cohort from a user's catalogues, from top to bottom."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...guard import Guard
from ...reading.cells import Floats
from ...spec.expressions import TABLE, Column
from ...spec.plan import Plan
from ...spec.study import Study
from ...spec.values import plain_forms
from ..cohort import Cohort
from ..sky import complete_positions, directions
from ..splits import Link
from .blocks import make_blocks
from .evaluation import Evaluator, Evidence, Reasons
from .fill_values import interquartile_range
from .joins import Match, join_by_key, join_by_position
from .labels import forms_in, group_link, make_labels, refuse_fill_values, refuse_placeholders
from .parents import Parents, read_parents
from .readings import Reading, read_cells
from .resolved import Feature, ResolvedPlan, Tables

BYTES_PER_CELL = 9  # a feature's value and its reason


@dataclass(frozen=True)
class Trail:
    """What the ledgers must show of how the cohort was made."""

    resolved: ResolvedPlan
    matches: dict[str, Match]
    readings: dict[Column, Reading]  # but for those that their features have replaced


def from_own(tables: Tables, plan: Plan, resolved: ResolvedPlan, study: Study, guard: Guard) -> tuple[Cohort, Trail]:
    parents = read_parents(tables[TABLE], plan.table)
    rows = len(parents)
    shape = rows, len(resolved.features)
    guard.expect(math.prod(shape) * BYTES_PER_CELL, f"{rows:,} rows of {shape[1]:,} features")
    features = np.empty(shape, order="F")
    homes = {column: features[:, index] for column, index in _single_uses(resolved.features).items()}
    readings = read_cells(tables[TABLE], resolved.columns_of(TABLE), rows, np.arange(rows), parents.rows, homes)
    of_table = Evidence(study, rows, readings, {})
    matches, links = {}, []
    for name in plan.joins:
        join = _by_key if name in resolved.on else _by_position
        match, link = join(name, tables, plan, resolved, parents, of_table)
        if not len(match.parent):
            raise InputError("J4", f"the join {name} has no pair")
        used = match.parent[match.used], match.row[match.used]
        readings |= read_cells(tables[name], resolved.columns_of(name), rows, *used, homes)
        matches[name] = match
        links += link
    evidence = Evidence(study, rows, readings, {name: match.matched(rows) for name, match in matches.items()})
    links += [group_link(evidence, column, group) for column, group in resolved.groups]
    positions = complete_positions(parents.coordinates, study.protocol.sky)
    splits, blocks = make_blocks(positions, links, study.own)
    reasons = _tabulate(evidence, resolved.features, features)
    labels = make_labels(evidence, resolved.label)
    cohort = Cohort(parents.designations, positions, np.ones(rows, bool), splits, features, reasons, labels, blocks)
    return cohort, Trail(resolved, matches, {column: readings[column] for column in readings if column not in homes})


def _single_uses(features: list[Feature]) -> dict[Column, int]:
    """The columns that one feature alone reads and that no ledger shows, each with the index of its feature.

    Such a column is read into its feature's place and then replaced by it, so an embedding is never held twice.
    """
    readers = Counter(column for feature in features for column in feature.inputs)
    firsts = ((index, feature.inputs[0]) for index, feature in enumerate(features) if not feature.has_inputs_saved)
    return {column: index for index, column in firsts if readers[column] == 1}


def _by_position(
    name: str, tables: Tables, plan: Plan, resolved: ResolvedPlan, parents: Parents, evidence: Evidence
) -> tuple[Match, list[Link]]:
    join, sky = plan.joins[name], evidence.study.protocol.sky
    match = join_by_position(tables[name], join, directions(parents.coordinates, join.ra is not None, sky), sky)
    return match, [] if name in plan.label_joins else [match.counterparts]


def _by_key(
    name: str, tables: Tables, plan: Plan, resolved: ResolvedPlan, parents: Parents, evidence: Evidence
) -> tuple[Match, list[Link]]:
    join, on = plan.joins[name], resolved.on[name]
    assert join.key is not None
    if on == resolved.id:
        keys = Reading(np.arange(len(parents), dtype=float), np.empty(0, np.int64), parents.designations.tolist())
    else:
        keys = evidence.readings[on]
    place = np.where(keys.matches(plain_forms(join.missing_keys or [])), -1, keys.places)
    match = join_by_key(tables[name], join.key, np.array(keys.texts, dtype=object), place)
    # J5: a label join links equal keys whether or not they have a pair, so that the splits do not depend on it.
    linked = place >= 0 if name in plan.label_joins else match.matched(len(parents))
    if on != resolved.id:
        refuse_placeholders(on, forms_in(evidence, on, linked).as_keys(), join.real_keys or [])
    return match, [(np.flatnonzero(linked), place[linked])]


def _tabulate(evidence: Evidence, features: list[Feature], values: Floats) -> Reasons:
    """Fill in `values`, as rows by features (E5), once they are seen to be usable (L7, L8). Return their reasons."""
    reasons = np.empty(values.shape, np.int8, order="F")
    spreads = []
    for index, feature in enumerate(features):
        recipe = feature.recipe
        evaluate = Evaluator(evidence, recipe.missing_values)
        result = evaluate.feature(feature.value, feature.where)
        observed = ~result.missing
        if not observed.any():
            raise InputError("L7", f"the feature {feature.name!r} is missing in every row")
        if not recipe.is_score:
            spreads.append((feature, interquartile_range(result.values.compress(observed))))
            for column in (column for column in feature.inputs if not column.as_text):
                refuse_fill_values(evaluate, column, observed, recipe.real_values)
        values[:, index], reasons[:, index] = result.values, result.reasons  # last, since it may replace a reading
    _refuse_narrow_features(spreads, evidence.study.protocol.scaling.min_spread)
    return reasons


def _refuse_narrow_features(spreads: list[tuple[Feature, float]], min_spread: float) -> None:
    wide = {(id(feature.recipe), feature.vector) for feature, spread in spreads if spread >= min_spread}
    for feature, spread in spreads:
        if 0 < spread < min_spread and not (feature.vector and (id(feature.recipe), feature.vector) in wide):
            raise InputError("L7", f"the feature {feature.name!r} has too small a range to be scaled: {spread:g}")
