"""The comparison's summary and ledgers as tables."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import asdict

from viewrank.cohort.records import Joins, JoinSummary
from viewrank.report.evidence import LEDGERS, Formula, formulas
from viewrank.report.results import Results
from viewrank.report.table import MEASURED, SIGNED, Row, Table, in_words, show
from viewrank.report.words import ADEQUACY, RANKERS
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.summaries import Census, ComparisonSummary, ReviewLoad, Stratum
from viewrank.surveys.records import PublishedComparison, Screens

_UPPER_LIMITS = ("unscored_labelled", "invalid_populated_folds")
_NOT_SCORED = "n/a means that no object there has a score."


def comparison_tables(results: Results) -> Iterator[Table]:
    summary, features = results.comparison, formulas(results)
    yield from (build(summary) for build in (_adequacy, _gate, _folds))
    yield from (build(summary, features) for build in (_strata, _strata_reviews, _covariates))
    yield from (build(results) for build in (_recovery, gains_table, _tiles, _review_load, _methods))
    yield _features(features)
    if screens := results.optional(f"{LEDGERS}/screens.json", Screens):
        yield _screens(screens)
    if joins := results.optional(f"{LEDGERS}/joins.json", Joins):
        yield _joins(joins.joins, results)
    yield from published_tables(results)


def published_tables(results: Results) -> Iterator[Table]:
    if results.published:
        yield _saved_predictions(results.published)
        if results.published.is_published_study:
            yield _published(results)


def _census(counts: Census) -> dict[str, int]:
    return {
        "Objects": counts.requested,
        "Positive": counts.positive,
        "Negative": counts.negative,
        "Unknown": counts.unknown,
    }


def _if_scored(counts: Census, values: Mapping[str, int]) -> dict[str, int | None]:
    """Where no model could be trained, a 0 would read as a model that found nothing."""
    return dict.fromkeys(values) if 0 < counts.requested == counts.unscored else dict(values)


def _found(counts: Census, loads: Sequence[ReviewLoad]) -> dict[str, int | None]:
    return _if_scored(counts, {load.name: load.recovered for load in loads})


def _adequacy(summary: ComparisonSummary) -> Table:
    rows = [
        {
            "Number of": ADEQUACY[check.check],
            "Value": check.value,
            "Must be": "at most" if check.check in _UPPER_LIMITS else "at least",
            "Limit": check.limit,
            "Met": check.met,
        }
        for check in summary.adequacy
    ]
    return Table("adequacy", "Are there enough data?", rows, "If any is unmet, the verdict is insufficient evidence.")


def _gate(summary: ComparisonSummary) -> Table:
    gate, low = summary.gate, summary.interval[0] if summary.interval else None
    conditions = [
        ("gain over the best baseline", summary.endpoint, "at least", gate.min_gain, gate.gain_met),
        ("lower end of the interval", low, "above", 0.0, gate.interval_met),
    ]
    rows = [dict(zip(("Condition", "Value", "Must be", "Limit", "Met"), row, strict=True)) for row in conditions]
    note = "Support needs both, and enough data. The files call this gain the endpoint, and these conditions the gate."
    return Table("gate", "Is the gain large and sure enough?", rows, note, {"Value": SIGNED, "Limit": SIGNED})


def _recovery(results: Results) -> Table:
    summary = results.comparison
    rows = [
        {"Method": load.name, "Role": "for reference" if method.role == "diagnostic" else method.role}
        | _if_scored(summary.counts, {"Reviews": load.reviews, "Positive": load.recovered, "Negative": load.negative})
        | {"Recovery": load.recovery}
        | ({"Held-out AUC": results.aucs[load.name]} if results.aucs else {})
        for load, method in zip(summary.methods, results.protocol.methods, strict=False)
    ]
    note = (
        f"The reviews cover {show(summary.review_fractions.cohort, '.1%')} of the labelled objects. Recovery is the "
        f"share of the positives that they hold. A perfect method would have found {summary.attainable.recovered:,}."
    )
    note += " AUC is the chance of scoring a positive above a negative; 0.5 is guessing." * bool(results.aucs)
    return Table("recovery", "What each method found among the labelled objects", rows, note * bool(results.positives))


def gains_table(results: Results) -> Table:
    rows = []
    for lead in results.leads if results.positives else []:
        low, high = lead.interval or (None, None)
        row: Row = {"Baseline": lead.baseline, "Found": results.load_of(lead.baseline).recovered}
        rows.append({**row, "Embedding's gain": lead.gain, "Interval from": low, "Interval to": high})
    note = f"Gains are shares of the positives, with {results.protocol.bootstrap.level:.0%} intervals."
    if results.own:
        note += " The verdict quotes the least gain, and the least of each limit."
    else:
        note += " The verdict uses the interval of the least gain in each resampling, not these."
    formats = dict.fromkeys(("Embedding's gain", "Interval from", "Interval to"), SIGNED)
    return Table("gains", "The embedding against each baseline", rows, note, formats)


def _tiles(results: Results) -> Table:
    rows = [
        {"Tile": tile.tile} | _census(tile.counts) | _found(tile.counts, tile.methods)
        for tile in results.comparison.tiles
        if tile.counts.positive + tile.counts.negative
    ]
    title = f"Positives found in each {'block' if results.own else 'tile'} that has labels"
    return Table("tiles", title, rows, f"Under each method, the positives that it found. {_NOT_SCORED}")


def _review_load(results: Results) -> Table:
    rows = [
        {
            "Method": load.name,
            "Reviews": load.all_reviews,
            "Positive": load.all_positive,
            "Negative": load.all_negative,
            "Unknown": load.all_unknown,
        }
        for load in results.loads
        if load.all_reviews
    ]
    note = f"They cover {show(results.comparison.review_fractions.all_requested, '.1%')} of the scored objects."
    return Table("review_load", "What each method would pick from all objects, labelled or not", rows, note)


def _folds(summary: ComparisonSummary) -> Table:
    rows = [
        {"Fold": fold.fold, "State": f"invalid: {in_words(fold.invalid)}" if fold.invalid else "valid"}
        | {f"Held-out {heading.lower()}": count for heading, count in _census(fold.held_out).items()}
        | {
            "Too near to train": fold.buffered,
            "Training objects": fold.training,
            "Training positive": fold.training_positive,
            "Training negative": fold.training_negative,
        }
        for fold in summary.folds
    ]
    note = "An invalid fold has no model, so its objects have no score." * any(fold.invalid for fold in summary.folds)
    return Table("folds", "Folds", rows, note)


def _stratum(stratum: Stratum, features: Mapping[str, Formula]) -> Row:
    name = features[stratum.name].label if stratum.kind == "feature" else stratum.name
    levels = {"low": f"up to {show(stratum.median, MEASURED)}", "high": f"over {show(stratum.median, MEASURED)}"}
    return {"Subset": f"{name}: {levels.get(stratum.level, stratum.level)}"}


def _strata(summary: ComparisonSummary, features: Mapping[str, Formula]) -> Table:
    rows = [
        {**_stratum(own, features), "Positive": own.counts.positive, "Negative": own.counts.negative}
        | _found(own.counts, own.methods)
        for own in summary.strata
        if own.counts.requested
    ]
    note = "Under each method, the positives that it found."
    note += " A feature is split at its median over all objects." * any(own.kind == "feature" for own in summary.strata)
    return Table("strata", "Positives found in each subset", rows, note)


def _strata_reviews(summary: ComparisonSummary, features: Mapping[str, Formula]) -> Table:
    rows = [
        {**_stratum(own, features), "Objects": own.counts.requested, "Unknown": own.counts.unknown}
        | _if_scored(own.counts, {load.name: load.all_reviews for load in own.methods})
        for own in summary.strata
        if own.counts.requested
    ]
    note = "Under each method, how many it would pick from all objects, labelled or not."
    return Table("strata_reviews", "Objects picked from each subset", rows, note)


def _covariates(summary: ComparisonSummary, features: Mapping[str, Formula]) -> Table:
    rows = [
        {name.capitalize(): value for name, value in asdict(entry).items()} | {"Feature": features[entry.feature].label}
        for entry in summary.covariates
    ]
    formats = dict.fromkeys(("Mean", "Minimum", "Maximum"), MEASURED)
    return Table("covariates", "How labelled objects differ from the rest", rows, formats=formats)


def _features(features: Mapping[str, Formula]) -> Table:
    rows = [
        {"View": own.view, "Feature": own.name, "Formula": own.text, "Unit": own.unit, "Only where": own.where or ""}
        for own in features.values()
    ]
    return Table("features", "Each feature's formula", rows).without_empty_columns()


def _methods(results: Results) -> Table:
    rows = [_method(method, results.protocol) for method in results.protocol.methods[: len(results.loads)]]
    note = "`all` means the views that the baselines share, and `bypass` the features given beside the embedding."
    return Table("methods", "What each method is given", rows, note, {"Ridge": "g"}).without_empty_columns()


def _method(method: Method, protocol: Protocol) -> Row:
    inputs = {"Embeds": method.latent, "Values of": method.values, "Gaps of": method.masks + method.presence}
    return {
        "Method": method.name,
        **{heading: ", ".join(views) for heading, views in inputs.items()},
        "Ranker": RANKERS[method.ranker],
        "Rank": protocol.rank_of(method) or None,
        "Ridge": protocol.ridge_of(method) if method.ranker == "kernel" else None,
    }


def _joins(joins: Sequence[JoinSummary], results: Results) -> Table:
    rows = [
        {
            "Catalogue": join.name + " (for the label)" * join.for_label,
            "Matched by": join.by,
            "Radius (arcsec)": results.joins[join.name].radius_arcsec,
            "Its rows": join.rows,
            "Objects matched": join.matched,
            "Median separation (arcsec)": join.median_separation_arcsec,
            "With several in reach": join.with_rivals,
            "Sharing a counterpart": join.sharing,
        }
        for join in joins
    ]
    note = "The nearest counterpart is used. An object that has none stays in the study."
    return Table("joins", "Cross-matches", rows, note, {"Radius (arcsec)": "g"})


def _screens(screens: Screens) -> Table:
    failed = {f"failed {test}": count for test, count in screens.neowise.failed.items()}
    catalogues = {"Hi-GAL": screens.higal, "MALT90": screens.malt90, "AllWISE": screens.allwise}
    counts = {name: asdict(screen) for name, screen in (catalogues | {"NEOWISE": screens.neowise}).items()}
    rows = [
        {"Catalogue": catalogue, "What": what, "Count": count}
        for catalogue, own in counts.items()
        for name, value in own.items()
        for what, count in (failed if name == "failed" else {in_words(name): value}).items()
    ]
    return Table("screens", "What was read, matched and screened out", rows, "A NEOWISE row can fail several tests.")


def _saved_predictions(published: PublishedComparison) -> Table:
    rows = [
        {
            "Method": own.method,
            "Largest difference": own.max_difference,
            "Tolerance": own.tolerance,
            "Within": own.within,
        }
        for own in published.predictions
    ]
    note = "The linear model is refitted, and solvers stop at different points, so its tolerance is wider."
    formats = {"Largest difference": ".1e", "Tolerance": ".0e"}
    return Table("saved_predictions", "Scores against predictions.npz", rows, note, formats)


def _published(results: Results) -> Table:
    published = results.spec.published
    rows = [
        {
            "Method": load.name,
            "Recovered": load.recovered,
            "Published recovered": theirs.recovered,
            "Unknown": load.all_unknown,
            "Published unknown": theirs.all_unknown,
            "Held-out AUC": results.aucs.get(load.name),
            "Published AUC": theirs.held_out_auc,
        }
        for load, theirs in zip(results.loads, published.methods, strict=False)
    ]
    note = (
        f"These are the published study's files. It reported: {in_words(published.verdict)}, "
        f"endpoint {published.endpoint}, interval {' to '.join(published.interval)}."
    )
    return Table("published", "Beside the published study", rows, note, {"Held-out AUC": ".6f", "Published AUC": ".6f"})
