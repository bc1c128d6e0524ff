"""A result in plain words and counts, for the terminal and the page alike. Names stand between backticks."""

from collections.abc import Iterator

from viewrank.report.results import Results
from viewrank.report.table import counted, listed
from viewrank.spec.table_study import TableLabel
from viewrank.study.cohort import UNKNOWN
from viewrank.study.summaries import AdequacyCheck, Verdict

VERDICTS: dict[Verdict, str] = {
    "supported": "Gain supported",
    "no_gain_demonstrated": "No gain demonstrated",
    "insufficient_evidence": "Insufficient evidence",
}
ADEQUACY = {
    "positives": "positive labels",
    "negatives": "negative labels",
    "labelled_tiles": "tiles with labels",
    "positive_tiles": "blocks of sky with a positive",
    "observed_features": "baseline features that some labelled object has",
    "retained_draws": "resamplings that hold a positive",
    "unscored_labelled": "labelled objects without a score",
    "invalid_populated_folds": "folds for which no model could be trained",
}
RANKERS = {
    "kernel": "kernel ridge regression",
    "logistic": "logistic regression",
    "trees": "gradient-boosted trees",
    "given": "scores taken as given",
}
_CLUMP_LABEL = (
    "A positive is a clump in which MALT90 detected HC3N, HNCO, CH3CN or SiO. In a negative it detected none."
)


def headline(results: Results) -> str:
    reasons = {
        "behind": f"behind `{results.best_baseline}`",
        "out_of_reach": "the required gain was out of reach",
        "too_close": "too close to tell",
    }
    verdict = VERDICTS[results.comparison.verdict]
    return f"{verdict}: {reasons[results.reason]}" if results.reason else verdict


def subject(results: Results) -> str:
    """What the objects are, and what was sought among them."""
    counts, table = results.comparison.counts, results.table
    unlabelled = [f"{counts.unknown:,} with no label"] * bool(counts.unknown)
    census = listed([f"{counts.positive:,} positive", f"{counts.negative:,} negative", *unlabelled]) + "."
    if table:
        source = f" from `{table.file}`" if table.file else ""
        rule = " ".join([_label_rule(table.label), *_label_joins(table.label, results)])
        return f"{counts.requested:,} objects{source}: {census} {rule} Labels: {table.label.role}."
    if results.published:
        return f"{counts.requested:,} objects from saved arrays: {census} The arrays say which are positive."
    return f"{counts.requested:,} dust clumps: {census} {_CLUMP_LABEL}"


def _label_rule(label: TableLabel) -> str:
    if label.positive_if:
        return f"An object is positive if `{label.positive_if}`, and negative if `{label.negative_if}`."
    positive, negative = (
        "any other value" if values == "other" else " or ".join(f"`{value}`" for value in values or ())
        for values in (label.positive, label.negative)
    )
    return f"An object is positive if its `{label.column}` is {positive}, and negative if it is {negative}."


def _label_joins(label: TableLabel, results: Results) -> Iterator[str]:
    for name, join in results.joins.items():
        if f"matched({name})" in f"{label.positive_if} {label.negative_if}":
            yield f"Here `matched({name})` means that it has a counterpart in `{join.file}`."


def contenders(results: Results) -> Iterator[str]:
    """What each side was given, since nothing else stops an author from starving the baselines."""
    if not any(ranker.role == "candidate" for ranker in results.supplied):
        yield "The embedding is viewrank's own, learnt in each fold from all the views and without labels."
    for ranker in results.supplied:
        who = "The embedding" if ranker.role == "candidate" else f"The rival `{ranker.name}`"
        what = "is a column of supplied scores" if ranker.ranker == "given" else "was supplied"
        yield f'{who} {what}. It is said to be trained on "{ranker.trained_on}", which no check can confirm.'
    sizes = {view.name: len(view.features) for view in results.protocol.views if not view.owner}
    views = listed((f"`{name}` ({size:,})" for name, size in sizes.items()), most=12)
    noun = "views" if len(sizes) > 1 else "view"
    yield f"The plain baselines were given {counted(sum(sizes.values()), 'feature')}, in the {noun} {views}."


def findings(results: Results) -> Iterator[str]:
    """Who found how many, how sure that is, and why the verdict follows."""
    summary = results.comparison
    if summary.verdict == "insufficient_evidence":
        unmet = "; ".join(_shortfall(check) for check in summary.adequacy if not check.met)
        yield f"These data cannot answer the question: {unmet}."
    if summary.endpoint is None:
        return
    own, best = results.load_of(results.protocol.candidate), results.load_of(results.best_baseline)
    positives = counted(results.positives, "positive" if not summary.counts.unscored else "scored positive")
    yield f"The embedding found {own.recovered:,} of {positives} in {counted(own.reviews, 'review')}."
    yield f"The best baseline, `{best.name}`, found {best.recovered:,}."
    if summary.verdict == "insufficient_evidence":
        yield "These counts support no conclusion."
    else:
        yield from _gain(results)
    if summary.attainable.reaches_gate is False:
        yield (
            f"No candidate could have passed: even a perfect one would have found {summary.attainable.recovered:,}, "
            f"a gain of {summary.attainable.endpoint:+.3f}."
        )


def _gain(results: Results) -> Iterator[str]:
    summary, gate = results.comparison, results.comparison.gate
    assert summary.interval and summary.endpoint is not None  # or the evidence would be insufficient
    low, high = summary.interval
    leads = results.own.leads if results.own else []
    mixed = any(lead.baseline == results.best_baseline and lead.interval != summary.interval for lead in leads)
    whose = ", taking the lowest limits against any baseline" * mixed
    yield (
        f"As a share of the positives, that is a gain of {summary.endpoint:+.3f} "
        f"({results.protocol.bootstrap.level:.0%} interval {low:+.3f} to {high:+.3f}{whose})."
    )
    yield f"Support needs at least {gate.min_gain:+.3f} against every baseline, and an interval above 0."
    if summary.verdict == "supported":
        yield "Both hold."
    elif gate.gain_met:
        yield "The gain is large enough, but it depends too much on which parts of the sky are counted."
    elif gate.interval_met:
        yield "The embedding is ahead, but not by enough."


def _shortfall(check: AdequacyCheck) -> str:
    wanted = f"must be at least {check.limit:,}" if check.limit else "must be 0"
    return f"the number of {ADEQUACY[check.check]} is {check.value:,}, and {wanted}"


def review_rule(results: Results) -> str:
    share = f"{100 * results.protocol.review.fraction:g}%"
    return (
        f"A review is one look at an object. In each {results.pool_name}, every method picks for review the {share} "
        "of the labelled objects that it scores highest, rounded up."
    )


def why_no_follow_up(results: Results) -> str:
    """Empty if there are objects to follow up."""
    counts, unlabelled = results.comparison.counts, results.sources["label"] == UNKNOWN
    if results.scored[unlabelled].any():
        return ""
    if counts.unknown:
        return "no object without a label has a score."
    advice = " To rank other objects, use `viewrank score RUN DATA` on the verified attempt." * bool(results.own)
    return f"every object already has a label.{advice}"


def cautions(results: Results) -> Iterator[str]:
    """Whatever a reader must know before quoting the verdict."""
    if results.loosened:
        settings = "; ".join(
            f"`{own.key}` is {own.value:.10g}" + ("" if own.standard is None else f" (standard: {own.standard:.10g})")
            for own in results.loosened
        )
        yield f"The rules were loosened, which makes support easier: {settings}."
    if published := results.published:
        whose = "are" if published.is_published_study else "are not"
        yield f"Features and labels were taken as given, from saved arrays. These {whose} the published study's files."
    for name in results.given:
        yield f"The scores of `{name}` were taken as given. Nothing shows that they saw no held-out label."
    if results.own is None and results.table:
        yield "An earlier release made this attempt, under rules that give support too easily. Run the study again."
    if results.own and results.own.near_chance:
        yield "The baselines do little better than chance, so beating them shows little. Give them better features."
    if leaks := results.own.likely_leaks if results.own else []:
        names = listed(f"{'having ' * (leak.by == 'presence')}`{leak.feature}` (AUC {leak.auc:.4f})" for leak in leaks)
        yield f"The label may have leaked into the features. It is told almost perfectly by {names}."


def marks(results: Results) -> list[str]:
    """The verdict and the gravest cautions, short enough for a stamp."""
    flags = {
        "loosened rules": results.loosened,
        "scores taken as given": results.given,
        "likely leak": results.own and results.own.likely_leaks,
        "altered from the frozen study": not (results.comparison.study.frozen or results.table),
    }
    return [VERDICTS[results.comparison.verdict].lower(), *(mark for mark, holds in flags.items() if holds)]


def sky_rule(results: Results) -> Iterator[str]:
    folds = len(results.comparison.folds)
    if results.own:
        blocks = results.own.blocks
        cells = f"HEALPix cells of order {blocks.order}" if blocks.kind == "healpix" else "strips of Galactic longitude"
        yield f"The sky is cut into {counted(blocks.count, 'block')}: {cells}, {angle(blocks.side_deg)} across."
        buffer, least = blocks.buffer_deg, blocks.least_distance_deg
    else:
        yield f"The sky is cut into tiles, each {results.protocol.splits.tile_width_deg:g}° of Galactic longitude."
        buffer, least = results.protocol.splits.buffer_deg or 0, None
    yield f"These are dealt to {folds} folds, and each fold is scored by models trained on the others."
    near = "a held-out one" if results.own else "a held-out tile"
    yield f"No training object lies within {angle(buffer)} of {near}" + (
        "." if least is None else f"; the least distance is {angle(least)}."
    )


def angle(degrees: float) -> str:
    """
    >>> angle(14.66), angle(0.0733), angle(0.001)
    ('14.7°', '4.4 arcmin', '3.6 arcsec')
    """
    if degrees >= 0.1 or not degrees:
        return f"{degrees:.3g}°"
    return f"{60 * degrees:.3g} arcmin" if degrees >= 1 / 60 else f"{3600 * degrees:.3g} arcsec"
