"""What `viewrank power` prints."""

from textwrap import fill

from viewrank.report.table import WIDTH, Table
from viewrank.study.power import Assumptions, Chance, Scenario

_USUAL_FALSE_RATE = 0.05


def power_text(scenarios: list[Scenario], assumed: Assumptions, simulations: int) -> str:
    return "\n\n".join([_heading(assumed, simulations), _table(scenarios), *_remarks(scenarios[0])])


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

    return Table.of(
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
    ).text()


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
