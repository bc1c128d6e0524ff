"""The comparison's summary as tables. Every number is copied, none is computed."""

from collections.abc import Iterator

from msgspec.structs import asdict

from viewrank.report.results import Results
from viewrank.report.table import MEASURED, SIGNED, Row, Table, in_words, show
from viewrank.report.words import ADEQUACY
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.summaries import Census, ComparisonSummary, Stratum
from viewrank.surveys.records import PublishedComparison, Screens

_UPPER_LIMITS = ("unscored_labelled", "invalid_populated_folds")


def comparison_tables(results: Results) -> Iterator[Table]:
    summary = results.comparison
    yield from (build(summary) for build in (_adequacy, _gate, _folds, _strata, _strata_reviews, _covariates))
    yield from (build(results) for build in (_recovery, _tiles, _review_load, _methods))
    if screens := results.optional("comparison/ledgers/screens.json", Screens):
        yield _screens(screens)
    yield from published_tables(results)


def published_tables(results: Results) -> Iterator[Table]:
    if published := results.optional("comparison/published.json", PublishedComparison):
        yield _saved_predictions(published)
        if published.is_published_study:
            yield _published(results)


def _census(counts: Census) -> dict[str, int]:
    return {
        "Rows": counts.requested,
        "Positive": counts.positive,
        "Negative": counts.negative,
        "Unknown": counts.unknown,
    }


def _adequacy(summary: ComparisonSummary) -> Table:
    rows = [
        {
            "Check": ADEQUACY[check.check],
            "Value": check.value,
            "Must be": "at most" if check.check in _UPPER_LIMITS else "at least",
            "Limit": check.limit,
            "Met": check.met,
        }
        for check in summary.adequacy
    ]
    return Table("adequacy", "Adequacy checks", rows, "If any is unmet, the verdict is insufficient evidence.")


def _gate(summary: ComparisonSummary) -> Table:
    gate, low = summary.gate, summary.interval[0] if summary.interval else None
    conditions = [
        ("endpoint", summary.endpoint, "at least", gate.min_gain, gate.gain_met),
        ("interval's lower end", low, "above", 0.0, gate.interval_met),
    ]
    rows = [dict(zip(("Condition", "Value", "Must be", "Limit", "Met"), row, strict=True)) for row in conditions]
    note = "Support needs both, and every adequacy check."
    return Table("gate", "The gate", rows, note, {"Value": SIGNED, "Limit": SIGNED})


def _recovery(results: Results) -> Table:
    summary = results.comparison
    rows = [
        {
            "Method": load.name,
            "Reviews": load.reviews,
            "Positive": load.recovered,
            "Negative": load.negative,
            "Recovery": load.recovery,
            "Candidate's lead": summary.differences.get(load.name),
            "Role": method.role,
        }
        for load, method in zip(summary.methods, results.protocol.methods, strict=False)
    ]
    note = (
        f"Share of the scored, labelled rows reviewed: {show(summary.review_fractions.cohort, '.1%')}. "
        f"A perfect ranker would recover {summary.attainable.recovered:,} positives in these reviews."
    )
    return Table("recovery", "Recovery among labelled rows", rows, note, {"Candidate's lead": SIGNED})


def _tiles(results: Results) -> Table:
    rows = [
        {"Tile": tile.tile}
        | _census(tile.counts)
        | {"Reviews": tile.methods[0].reviews}
        | {load.name: load.recovered for load in tile.methods}
        for tile in results.labelled_tiles
    ]
    return Table("tiles", "Recovery in each labelled tile", rows, "Under each method, the positives it recovered.")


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
    ]
    note = f"Share of the scored rows reviewed: {show(results.comparison.review_fractions.all_requested, '.1%')}."
    return Table("review_load", "Review load over all requested rows", rows, note)


def _folds(summary: ComparisonSummary) -> Table:
    rows = [
        {"Fold": fold.fold, "State": f"invalid: {in_words(fold.invalid)}" if fold.invalid else "valid"}
        | {f"Held-out {heading.lower()}": count for heading, count in _census(fold.held_out).items()}
        | {
            "Buffered rows": fold.buffered,
            "Training rows": fold.training,
            "Training positive": fold.training_positive,
            "Training negative": fold.training_negative,
        }
        for fold in summary.folds
    ]
    return Table("folds", "Folds", rows, "An invalid fold has no model, so its held-out rows have no score.")


def _stratum(stratum: Stratum) -> Row:
    return {"Stratum": f"{stratum.name}: {stratum.level}", "Median": stratum.median}


def _strata(summary: ComparisonSummary) -> Table:
    rows = [
        {**_stratum(stratum), "Positive": stratum.counts.positive, "Negative": stratum.counts.negative}
        | {load.name: load.recovered for load in stratum.methods}
        for stratum in summary.strata
    ]
    note = "Under each method, the positives it recovered. Low is at or below the median of all requested rows."
    return Table("strata", "Recovery by stratum", rows, note, {"Median": MEASURED})


def _strata_reviews(summary: ComparisonSummary) -> Table:
    rows = [
        {**_stratum(stratum), "Rows": stratum.counts.requested, "Unknown": stratum.counts.unknown}
        | {load.name: load.all_reviews for load in stratum.methods}
        for stratum in summary.strata
    ]
    note = "Under each method, the rows it selected from all requested rows."
    return Table("strata_reviews", "Selection by stratum", rows, note, {"Median": MEASURED})


def _covariates(summary: ComparisonSummary) -> Table:
    rows = [{name.capitalize(): value for name, value in asdict(entry).items()} for entry in summary.covariates]
    formats = dict.fromkeys(("Mean", "Minimum", "Maximum"), MEASURED)
    return Table("covariates", "Covariates of labelled and unknown rows", rows, formats=formats)


def _methods(results: Results) -> Table:
    rows = [_method(method, results.protocol) for method in results.protocol.methods[: len(results.loads)]]
    note = "Latent views are completed and encoded; values and availability masks go straight to the ranker."
    return Table("methods", "What each method is given", rows, note, {"Ridge": "g"})


def _method(method: Method, protocol: Protocol) -> Row:
    inputs = {"Latent": method.latent, "Values": method.values, "Masks": method.masks}
    return {
        "Method": method.name,
        **{heading: ", ".join(views) or "none" for heading, views in inputs.items()},
        "Ranker": method.ranker,
        "Rank": protocol.rank_of(method) or None,
        "Ridge": protocol.ridge_of(method) if method.ranker == "kernel" else None,
    }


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
    auc = {contrast.name: contrast.macro.test_auc for contrast in results.ablation.methods} if results.ablation else {}
    rows = [
        {
            "Method": load.name,
            "Recovered": load.recovered,
            "Published recovered": theirs.recovered,
            "Unknown": load.all_unknown,
            "Published unknown": theirs.all_unknown,
            "Held-out AUC": auc.get(load.name),
            "Published AUC": theirs.held_out_auc,
        }
        for load, theirs in zip(results.loads, published.methods, strict=False)
    ]
    note = (
        f"These are the published study's files. It reported: {in_words(published.verdict)}, "
        f"endpoint {published.endpoint}, interval {' to '.join(published.interval)}."
    )
    return Table("published", "Beside the published study", rows, note, {"Held-out AUC": ".6f", "Published AUC": ".6f"})
