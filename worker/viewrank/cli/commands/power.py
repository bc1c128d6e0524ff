"""`viewrank power`. It reads positions at most, and never a label."""

import re
from argparse import Namespace
from typing import TYPE_CHECKING

from viewrank.cli.terminal import say, say_json
from viewrank.cohort.inputs import find_inputs
from viewrank.data import Data, resolve_data
from viewrank.errors import InputError
from viewrank.progress import progress
from viewrank.spec import Spec, load_spec

if TYPE_CHECKING:
    from viewrank.study.power import Placement

_MOST_LABELS, _MOST_SIMULATIONS = 100_000, 1_000_000


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    baselines = spec.protocol.named("baseline")
    _check_assumptions(arguments, baselines)
    _check_labels(arguments, spec)
    placement = _placement(
        arguments,
        None if arguments.data is None else resolve_data(arguments.data, spec, arguments.spec, arguments.out),
        spec,
    )

    from viewrank.cli.printing.power import power_text
    from viewrank.study.power import Assumptions, power_table

    aucs = arguments.baseline_auc * (len(baselines) // len(arguments.baseline_auc))
    assumed = Assumptions(arguments.auc, aucs, arguments.correlation)
    scenarios = list(power_table(placement, assumed, spec.protocol, arguments.simulations, arguments.seed, progress))
    if arguments.json:
        say_json({"simulated": True, "assumed": assumed, "simulations": arguments.simulations, "scenarios": scenarios})
    else:
        say(power_text(scenarios, assumed, arguments.simulations))


def _check_assumptions(arguments: Namespace, baselines: list[str]) -> None:
    if len(arguments.baseline_auc) not in (1, len(baselines)):
        raise InputError(f"--baseline-auc takes one value, or one each for {' and '.join(baselines)}.")
    for auc in (arguments.auc, *arguments.baseline_auc):
        if not 0 < auc < 1:
            raise InputError(f"an AUC of {auc:g} cannot be simulated. Give one above 0 and below 1, such as 0.999.")
    if not 0 <= arguments.correlation <= 1:
        raise InputError(f"--correlation is {arguments.correlation:g}, and must be from 0 to 1.")
    if not 1 <= arguments.simulations <= _MOST_SIMULATIONS or arguments.seed < 0:
        raise InputError(f"--simulations must be from 1 to {_MOST_SIMULATIONS:,}, and --seed 0 or more.")


def _check_labels(arguments: Namespace, spec: Spec) -> None:
    totals = arguments.positives, arguments.negatives
    places = sum(option is not None for option in (arguments.data, arguments.tiles, arguments.per_tile))
    if places != 1 or totals.count(None) != (2 if arguments.per_tile else 0):
        raise InputError("give --positives and --negatives with either DATA or --tiles; or give --per-tile alone.")
    if arguments.per_tile:
        positives, negatives = zip(*map(_tile_counts, arguments.per_tile), strict=True)
        totals = sum(positives), sum(negatives)
    if min(totals) < 1 or sum(totals) > _MOST_LABELS:
        raise InputError(f"assume at least one positive and one negative, and at most {_MOST_LABELS:,} labels in all.")
    tiles = len(arguments.per_tile) if arguments.per_tile else arguments.tiles
    if tiles is not None and not 1 <= tiles <= spec.protocol.splits.tiles:
        raise InputError(f"{tiles} tiles were asked for, and the spec has room for 1 to {spec.protocol.splits.tiles}.")


def _tile_counts(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,5}):(\d{1,5})", text)):
        raise InputError(f"--per-tile got {text!r}. Write each tile as positives:negatives, such as 3:30.")
    return int(match[1]), int(match[2])


def _placement(arguments: Namespace, data: Data | None, spec: Spec) -> "Placement":
    from viewrank.opening import open_source
    from viewrank.study.power import Placement

    totals, folds = (arguments.positives, arguments.negatives), spec.protocol.splits.folds
    if arguments.per_tile:
        return Placement.per_tile(list(map(_tile_counts, arguments.per_tile)), folds)
    if data is None:
        return Placement.over_tiles(arguments.tiles, *totals, folds)
    population = open_source(find_inputs(data.plain, spec), spec).population
    if not population.can_have_label.any():
        raise InputError(f"{data.given}: no row can have a label. Use --tiles or --per-tile to plan without it.")
    return Placement.among(population, *totals)
