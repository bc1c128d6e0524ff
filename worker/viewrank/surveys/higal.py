"""Hi-GAL: every clump's position, and the parents among them (A1)."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from viewrank.arrays import Flags, Floats, Ints, count
from viewrank.cohort.source import identified_rows, order_of_ids, refuse_repeats
from viewrank.errors import InputError
from viewrank.io.cells import Gathered, concatenated
from viewrank.io.reader import Catalogue
from viewrank.spec.protocol import ParentRule
from viewrank.surveys.records import HigalScreen


@dataclass(frozen=True)
class Clumps:
    """Every clump, in the file's order. All of them count as neighbours."""

    names: pa.Array
    numbered: Ints
    glon: Floats
    glat: Floats
    parents: Ints  # which of them are requested, in order of designation
    parent_cells: Gathered  # in the same order
    screen: HigalScreen


def read_clumps(higal: Catalogue, rule: ParentRule, max_median_kpc: float) -> Clumps:
    names, parent_batches, total = [], [], 0
    numbers: list[tuple[Floats, ...]] = [(np.empty(0),) * 5]
    for batch in higal.stream():
        total += len(batch)
        rows, name, position = identified_rows(
            batch, "designation", {axis: axis for axis in ("glon", "glat", "ra", "dec")}
        )
        stage, distance = rows.numbers("evol_flag"), rows.numbers("dist")
        names.append(name)
        numbers.append((rows.numbered.astype(float), position["glon"], position["glat"], stage, distance))
        parent_batches.append(rows.take(np.flatnonzero(_is_parent(stage, distance, rule))))
    numbered, glon, glat, stage, distance = map(np.concatenate, zip(*numbers, strict=True))
    designations = concatenated(names)

    is_parent, at_stage = _is_parent(stage, distance, rule), stage == rule.evol_flag
    screen = HigalScreen(
        rows=total,
        blank=total - len(numbered),
        other_stage=count(~at_stage),
        no_distance=count(at_stage & ~(distance > 0)),
        too_far=count(at_stage & (distance > rule.max_distance_kpc)),
        parents=count(is_parent),
    )
    _refuse_parsecs(higal, distance, max_median_kpc)
    if not screen.parents:
        raise InputError(
            f"{higal}: none of its {total:,} rows has `evol_flag` {rule.evol_flag} and a `dist` over 0 and up to "
            f"{rule.max_distance_kpc:g} kpc, so there is nothing to rank. Check those two columns."
        )
    refuse_repeats(designations, numbered.astype(int), higal, "designation")
    parents = np.flatnonzero(is_parent)
    order = order_of_ids(designations.take(parents))
    return Clumps(
        designations, numbered.astype(int), glon, glat, parents[order], Gathered(parent_batches, order), screen
    )


def _is_parent(stage: Floats, distance: Floats, rule: ParentRule) -> Flags:
    is_parent: Flags = (stage == rule.evol_flag) & (distance > 0) & (distance <= rule.max_distance_kpc)
    return is_parent


def _refuse_parsecs(higal: Catalogue, distance: Floats, max_median_kpc: float) -> None:
    known = distance[distance > 0]
    if len(known) and (median := np.median(known)) > max_median_kpc:
        raise InputError(
            f"{higal}, column `dist`: the median is {median:g}, which must be parsecs. Divide by 1000 to give kpc."
        )
