"""`viewrank power`: from what a user assumes, or a pilot shows, to a table of each verdict's chance."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from viewrank.custody.results import load_scored
from viewrank.custody.stored import registered_spec
from viewrank.data import resolve_data
from viewrank.errors import InputError
from viewrank.opening import narrow, open_source
from viewrank.progress import progress
from viewrank.report.standing import standing_of
from viewrank.report.table import Table, paragraph
from viewrank.spec import Spec, load_spec
from viewrank.spec.protocol import Protocol, exact
from viewrank.study.cautions import held_out_auc
from viewrank.study.cohort import NEGATIVE, POSITIVE
from viewrank.study.power import Assumed, Chance, LikePilot, Scenario, Setting, Spread, chances, plain_tiles

_BASELINE_AUCS, _WHAT_IF = (0.8, 0.95, 0.99), (2, 4)
_MOST_LABELS, _MOST_TILES, _MOST_SIMULATIONS = 250_000, 10_000, 1_000_000
_SIMULATIONS, _FEWEST_SIMULATIONS, _LABELS_SIMULATED = 1000, 100, 1_000_000
_PROMISED_FALSE_RATE = 0.025


class Plan(Struct, frozen=True):
    data: str | None
    like: str | None
    positives: int | None
    negatives: int | None
    tiles: int | None
    per_tile: list[str] | None
    auc: float
    baseline_auc: list[float] | None
    correlation: float
    simulations: int | None
    seed: int


class Assumptions(Struct, frozen=True):
    auc: float
    baseline_aucs: list[float]  # in the first scenario
    correlation: float


class Power(Struct, frozen=True):
    simulated: bool
    format: int  # whose rules were applied
    assumed: Assumptions
    simulations: int
    scenarios: list[Scenario]


def estimate_power(plan: Plan, spec_path: Path | None, out: Path) -> Power:
    """Each setting as it is; then the hardest that the candidate could win, with more labels or more reviews."""
    _check(plan)
    protocol, settings = _like_pilot(plan, spec_path, out) if plan.like else _assumed(plan, spec_path, out)
    labels = settings[0].positives + settings[0].negatives
    if min(settings[0].positives, settings[0].negatives) < 1 or labels > _MOST_LABELS:
        raise InputError(f"assume at least one positive and one negative, and at most {_MOST_LABELS:,} labels in all.")
    simulations = plan.simulations or min(_SIMULATIONS, max(_FEWEST_SIMULATIONS, _LABELS_SIMULATED // labels))

    hardest = next((own for own in reversed(settings) if max(own.baseline_aucs) < plan.auc), settings[0])
    cases, scenarios = [*((own, protocol) for own in settings), *_what_if(hardest, protocol)], list[Scenario]()
    for setting, rules in cases:
        progress("power", len(scenarios) / len(cases))
        scenarios.append(chances(setting, plan.auc, plan.correlation, rules, simulations, plan.seed))
    assumed = Assumptions(plan.auc, scenarios[0].baseline_aucs, plan.correlation)
    return Power(True, protocol.format, assumed, simulations, scenarios)


def _check(plan: Plan) -> None:
    for auc in (plan.auc, *(plan.baseline_auc or [])):
        if not 0 < auc < 1:
            raise InputError(f"an AUC of {auc:g} cannot be simulated. Give one above 0 and below 1, such as 0.999.")
    if not 0 <= plan.correlation <= 1:
        raise InputError(f"--correlation is {plan.correlation:g}, and must be from 0 to 1.")
    if (plan.simulations is not None and not 1 <= plan.simulations <= _MOST_SIMULATIONS) or plan.seed < 0:
        raise InputError(f"--simulations must be from 1 to {_MOST_SIMULATIONS:,}, and --seed 0 or more.")
    places = sum(option is not None for option in (plan.data, plan.tiles, plan.per_tile, plan.like))
    lacking = [plan.positives, plan.negatives].count(None)
    if places != 1 or (not plan.like and lacking != (2 if plan.per_tile else 0)):
        raise InputError("give --positives and --negatives with either DATA or --tiles; or --per-tile; or --like RUN.")
    if plan.like and plan.baseline_auc:
        raise InputError("--like takes the baselines from the pilot, so leave out --baseline-auc.")


def _assumed(plan: Plan, spec_path: Path | None, out: Path) -> tuple[Protocol, list[Setting]]:
    spec = load_spec(spec_path)
    protocol, baselines = spec.protocol, spec.protocol.named("baseline")
    if len(given := plan.baseline_auc or []) > len(baselines):
        raise InputError(f"--baseline-auc takes one value, or one each for {', '.join(baselines)}.")
    levels = [given] if given else [[auc] for auc in _BASELINE_AUCS]
    placed = _placed(plan, spec, spec_path, out)
    spreads: list[Spread] = ["as given"] if plan.per_tile else ["even", "clustered"]
    return protocol, [
        replace(placed, spread=spread, baseline_aucs=aucs + aucs[-1:] * (len(baselines) - len(aucs)))
        for aucs in levels
        for spread in spreads
    ]


def _placed(plan: Plan, spec: Spec, spec_path: Path | None, out: Path) -> Assumed:
    """It reads positions at most, and never a label."""
    rule, totals = spec.protocol.splits, (plan.positives or 0, plan.negatives or 0)
    if plan.data is not None:
        data = resolve_data(plan.data, spec, spec_path, out)
        population = open_source(narrow(data.inputs(), spec), spec).population
        if not population.can_have_label.any():
            raise InputError(f"{data.given}: no row can have a label. Use --tiles or --per-tile to plan without it.")
        return Assumed(population.splits, *totals, [], "even", np.flatnonzero(population.can_have_label))
    tiles, most = len(plan.per_tile) if plan.per_tile else plan.tiles or 0, min(rule.tiles, _MOST_TILES)
    if not 1 <= tiles <= most:
        raise InputError(f"{tiles} tiles were asked for, and there is room for 1 to {most:,}.")
    sites = np.arange(tiles)
    if plan.per_tile:
        positives, negatives = np.array(list(map(_tile_counts, plan.per_tile))).T
        sites, totals = (
            np.repeat(np.tile(sites, 2), [*positives, *negatives]),
            (int(positives.sum()), int(negatives.sum())),
        )
    return Assumed(plain_tiles(tiles, rule.folds), *totals, [], "even", sites)


def _tile_counts(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,5}):(\d{1,5})", text)):
        raise InputError(f"--per-tile got {text!r}. Write each tile as positives:negatives, such as 3:30.")
    return int(match[1]), int(match[2])


def _like_pilot(plan: Plan, spec_path: Path | None, out: Path) -> tuple[Protocol, list[Setting]]:
    """The pilot's own rules, or with a spec that one's reviews and gates."""
    standing = standing_of(plan.like, out)
    if not standing.shows_results:
        raise standing.refusal("there is no result to take as a pilot")
    pilot = registered_spec(standing.folder)
    (population, labels, scores), protocol = load_scored(standing.folder, pilot), pilot.protocol
    if spec_path:
        rules = load_spec(spec_path).protocol
        protocol = structs.replace(protocol, review=rules.review, gates=rules.gates, bootstrap=rules.bootstrap)
    scores, splits = scores[[method.role == "baseline" for method in protocol.comparison.methods]], population.splits
    positive, negative = (np.flatnonzero((labels == kind) & ~np.isnan(scores[0])) for kind in (POSITIVE, NEGATIVE))
    aucs = [float(auc) for own in scores if (auc := held_out_auc(own, labels, splits.fold)) is not None]
    if not aucs:
        raise InputError(f"{standing.folder}: no fold has scored labels of both kinds, so it cannot serve as a pilot.")
    totals = (
        len(rows) if asked is None else asked
        for asked, rows in [(plan.positives, positive), (plan.negatives, negative)]
    )
    return protocol, [LikePilot(splits, next(totals), next(totals), aucs, "pilot", positive, negative, scores)]


def _what_if(setting: Setting, protocol: Protocol) -> Iterator[tuple[Setting, Protocol]]:
    for times in _WHAT_IF:
        yield replace(setting, positives=times * setting.positives, negatives=times * setting.negatives), protocol
    fraction = exact(protocol.review.fraction)
    for share in sorted({min(Fraction(1), times * fraction) for times in _WHAT_IF} - {fraction}):
        yield setting, structs.replace(protocol, review=structs.replace(protocol.review, fraction=float(share)))


def power_text(power: Power) -> str:
    first, assumed = power.scenarios[0], power.assumed
    heading = (
        f"SIMULATED studies, {power.simulations:,} for each row, under the rules of "
        f"{'the frozen study' if power.format == 1 else 'a study of your own'}. "
        + ("Labels and baselines are drawn from the pilot's. " if first.labels == "pilot" else "No label was read. ")
        + f"The embedding's assumed AUC is {assumed.auc:g}, and its correlation with the baselines "
        f"{assumed.correlation:g}. Chances are in per cent, with one Monte Carlo standard error."
    )
    headings = [
        "pos/neg",
        "review",
        "labels",
        "best baseline",
        "supported",
        "insufficient",
        "in reach",
        "false support",
    ]
    table = Table.of(headings, map(_cells, power.scenarios)).text()
    return "\n\n".join([paragraph(heading), table, *map(paragraph, _remarks(power))])


def _cells(row: Scenario) -> list[str]:
    def per_cent(chance: Chance) -> str:
        return f"{100 * chance.estimate:.1f} +/-{100 * chance.error:.1f}"

    setting = [
        f"{row.positives}/{row.negatives}",
        f"{100 * row.review_fraction:g}%",
        row.labels,
        f"{max(row.baseline_aucs):.3g}",
    ]
    return [*setting, *map(per_cent, (row.supported, row.insufficient_evidence, row.gate_in_reach, row.false_support))]


def _remarks(power: Power) -> Iterator[str]:
    first = power.scenarios[0]
    as_assumed = [
        row
        for row in power.scenarios
        if (row.positives, row.review_fraction) == (first.positives, first.review_fraction)
    ]
    yield (
        "The last rows have more labels or more reviews. What is neither supported nor insufficient is no gain. The "
        "gate is in reach when a perfect ranker would meet it. False support is the chance of `supported` were the "
        "embedding only as good as the best baseline, and that its sole rival: the worst case."
    )
    if first.labels == "even":
        yield "Rare objects cluster, and real baselines often pass an AUC of 0.95. `--like RUN` uses a pilot's."
    if hopeless := sum(not row.gate_in_reach.estimate for row in as_assumed):
        where = "As assumed" if hopeless == len(as_assumed) else f"In {hopeless} of the first {len(as_assumed)} rows"
        yield f"{where}, the gate cannot be reached: in no simulation would even a perfect ranker meet it."
    if power.format == 1 and any(
        row.false_support.estimate - 2 * row.false_support.error > _PROMISED_FALSE_RATE for row in as_assumed
    ):
        yield f"False support passes the promised {_PROMISED_FALSE_RATE:.1%}: a bootstrap over few tiles is too sure."
