"""From what a user assumes to the chance of each verdict. It reads positions at most, and never a label."""

import re
from pathlib import Path

from msgspec import Struct

from viewrank.data import Data, resolve_data
from viewrank.errors import InputError
from viewrank.opening import open_source
from viewrank.spec import Spec, load_spec
from viewrank.study.power import Assumptions, Placement, Scenario, power_table

_MOST_LABELS, _MOST_SIMULATIONS = 100_000, 1_000_000


class Plan(Struct, frozen=True):
    data: str | None
    positives: int | None
    negatives: int | None
    tiles: int | None
    per_tile: list[str] | None
    auc: float
    baseline_auc: list[float]
    correlation: float
    simulations: int
    seed: int


class Power(Struct, frozen=True):
    simulated: bool
    assumed: Assumptions
    simulations: int
    scenarios: list[Scenario]


def estimate_power(plan: Plan, spec_path: Path | None, out: Path) -> Power:
    spec = load_spec(spec_path)
    baselines = spec.protocol.named("baseline")
    _check_assumptions(plan, baselines)
    _check_labels(plan, spec)
    placement = _placement(plan, None if plan.data is None else resolve_data(plan.data, spec, spec_path, out), spec)
    assumed = Assumptions(plan.auc, plan.baseline_auc * (len(baselines) // len(plan.baseline_auc)), plan.correlation)
    scenarios = power_table(placement, assumed, spec.protocol, plan.simulations, plan.seed)
    return Power(True, assumed, plan.simulations, list(scenarios))


def _check_assumptions(plan: Plan, baselines: list[str]) -> None:
    if len(plan.baseline_auc) not in (1, len(baselines)):
        raise InputError(f"--baseline-auc takes one value, or one each for {' and '.join(baselines)}.")
    for auc in (plan.auc, *plan.baseline_auc):
        if not 0 < auc < 1:
            raise InputError(f"an AUC of {auc:g} cannot be simulated. Give one above 0 and below 1, such as 0.999.")
    if not 0 <= plan.correlation <= 1:
        raise InputError(f"--correlation is {plan.correlation:g}, and must be from 0 to 1.")
    if not 1 <= plan.simulations <= _MOST_SIMULATIONS or plan.seed < 0:
        raise InputError(f"--simulations must be from 1 to {_MOST_SIMULATIONS:,}, and --seed 0 or more.")


def _check_labels(plan: Plan, spec: Spec) -> None:
    totals = plan.positives or 0, plan.negatives or 0
    places = sum(option is not None for option in (plan.data, plan.tiles, plan.per_tile))
    if places != 1 or [plan.positives, plan.negatives].count(None) != (2 if plan.per_tile else 0):
        raise InputError("give --positives and --negatives with either DATA or --tiles; or give --per-tile alone.")
    if plan.per_tile:
        positives, negatives = zip(*map(_tile_counts, plan.per_tile), strict=True)
        totals = sum(positives), sum(negatives)
    if min(totals) < 1 or sum(totals) > _MOST_LABELS:
        raise InputError(f"assume at least one positive and one negative, and at most {_MOST_LABELS:,} labels in all.")
    tiles = len(plan.per_tile) if plan.per_tile else plan.tiles
    if tiles is not None and not 1 <= tiles <= spec.protocol.splits.tiles:
        raise InputError(f"{tiles} tiles were asked for, and the spec has room for 1 to {spec.protocol.splits.tiles}.")


def _tile_counts(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,5}):(\d{1,5})", text)):
        raise InputError(f"--per-tile got {text!r}. Write each tile as positives:negatives, such as 3:30.")
    return int(match[1]), int(match[2])


def _placement(plan: Plan, data: Data | None, spec: Spec) -> Placement:
    totals, folds = (plan.positives or 0, plan.negatives or 0), spec.protocol.splits.folds
    if plan.per_tile:
        return Placement.per_tile(list(map(_tile_counts, plan.per_tile)), folds)
    if data is None:
        return Placement.over_tiles(plan.tiles or 0, *totals, folds)
    population = open_source(data.inputs(), spec).population
    if not population.can_have_label.any():
        raise InputError(f"{data.given}: no row can have a label. Use --tiles or --per-tile to plan without it.")
    return Placement.among(population, *totals)
