"""`viewrank power`. It reads positions at most, and never a label."""

import re
from argparse import Namespace
from textwrap import fill

from viewrank.commands.data import resolve_data
from viewrank.errors import InputError
from viewrank.sources.opening import open_source
from viewrank.spec import Spec, load_spec
from viewrank.study.power import Assumptions, Chance, Placement, Scenario, power_table
from viewrank.tables.files import find_inputs
from viewrank.terminal import WIDTH, progress, say, say_json, table

_MOST_LABELS, _MOST_SIMULATIONS = 100_000, 1_000_000
_USUAL_FALSE_RATE = 0.05


def main(arguments: Namespace) -> None:
    spec = load_spec(arguments.spec)
    assumed = _assumptions(arguments, spec)
    placement = _placement(arguments, spec)
    if not (placement.positives > 0 and 0 < placement.negatives <= _MOST_LABELS - placement.positives):
        raise InputError(f"assume at least one positive and one negative, and at most {_MOST_LABELS:,} labels in all.")
    scenarios = list(power_table(placement, assumed, spec.protocol, arguments.simulations, arguments.seed, progress))
    if arguments.json:
        say_json({"simulated": True, "assumed": assumed, "simulations": arguments.simulations, "scenarios": scenarios})
    else:
        say("\n\n".join([_heading(assumed, arguments.simulations), _table(scenarios), *_remarks(scenarios[0])]))


def _assumptions(arguments: Namespace, spec: Spec) -> Assumptions:
    baselines, aucs = spec.protocol.named("baseline"), arguments.baseline_auc
    if len(aucs) not in (1, len(baselines)):
        raise InputError(f"--baseline-auc takes one value, or one each for {' and '.join(baselines)}.")
    for auc in (arguments.auc, *aucs):
        if not 0 < auc < 1:
            raise InputError(f"an AUC of {auc:g} cannot be simulated. Give one above 0 and below 1, such as 0.999.")
    if not 0 <= arguments.correlation <= 1:
        raise InputError(f"--correlation is {arguments.correlation:g}, and must be from 0 to 1.")
    if not 1 <= arguments.simulations <= _MOST_SIMULATIONS or arguments.seed < 0:
        raise InputError(f"--simulations must be from 1 to {_MOST_SIMULATIONS:,}, and --seed 0 or more.")
    return Assumptions(arguments.auc, aucs * (len(baselines) // len(aucs)), arguments.correlation)


def _placement(arguments: Namespace, spec: Spec) -> Placement:
    totals, rule = (arguments.positives, arguments.negatives), spec.protocol.splits
    places = sum(option is not None for option in (arguments.data, arguments.tiles, arguments.per_tile))
    if places != 1 or totals.count(None) != (2 if arguments.per_tile else 0):
        raise InputError("give --positives and --negatives with either DATA or --tiles; or give --per-tile alone.")
    if arguments.data is not None:
        data = resolve_data(arguments, spec)
        with data.traced():
            population = open_source(find_inputs(data.plain, spec), spec).population
        if not population.can_have_label.any():
            raise InputError(
                f"{arguments.data}: no row can have a label. Use --tiles or --per-tile to plan without it."
            )
        return Placement.among(population, *totals)
    tiles = len(arguments.per_tile) if arguments.per_tile else arguments.tiles
    if not 1 <= tiles <= rule.tiles:
        raise InputError(f"{tiles} tiles were asked for, and the spec has room for 1 to {rule.tiles}.")
    if arguments.per_tile:
        return Placement.per_tile([_tile_counts(text) for text in arguments.per_tile], rule.folds)
    return Placement.over_tiles(tiles, *totals, rule.folds)


def _tile_counts(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,5}):(\d{1,5})", text)):
        raise InputError(f"--per-tile got {text!r}. Write each tile as positives:negatives, such as 3:30.")
    return int(match[1]), int(match[2])


def _heading(assumed: Assumptions, simulations: int) -> str:
    return fill(
        f"SIMULATED studies, {simulations:,} for each row; no label was read. Assumed AUCs: embedding {assumed.auc:g}, "
        f"baselines {' and '.join(f'{auc:g}' for auc in assumed.baseline_aucs)}; correlation {assumed.correlation:g}. "
        "Chances are in per cent, with one Monte Carlo standard error.",
        WIDTH,
    )


def _table(scenarios: list[Scenario]) -> str:
    def per_cent(chance: Chance) -> str:
        return f"{100 * chance.estimate:.1f} +/-{100 * chance.error:.1f}"

    return table(
        ["pos/neg", "review", "supported", "no gain", "insufficient", "gate in reach", "false support"],
        (
            [
                f"{row.positives}/{row.negatives}",
                f"{100 * row.review_fraction:g}%",
                *map(per_cent, (row.supported, row.no_gain_demonstrated, row.insufficient_evidence)),
                *map(per_cent, (row.gate_in_reach, row.false_support)),
            ]
            for row in scenarios
        ),
    )


def _remarks(assumed: Scenario) -> list[str]:
    remarks = [
        "The first row is as assumed; the others have more labels or more reviews. The gate is in reach when a perfect "
        "ranker would meet it. False support is the chance of `supported` were the embedding only as good as the "
        "better baseline, and that its sole rival: the worst case."
    ]
    if not assumed.gate_in_reach.estimate:
        remarks.append("As assumed, the gate cannot be reached: in no simulation would even a perfect ranker meet it.")
    if assumed.false_support.estimate > _USUAL_FALSE_RATE:
        remarks.append(
            f"In that worst case false support is over {_USUAL_FALSE_RATE:.0%}: a bootstrap over few tiles is too "
            "confident. Spread the labels over more tiles."
        )
    return [fill(remark, WIDTH) for remark in remarks]
