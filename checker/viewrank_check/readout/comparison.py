"""The comparison's readout: reviews, verdict and summary (C12 to C19, U14 to U19), and published predictions (P4)."""

import numpy as np

from ..audit import Audit
from ..custody.inputs import PREDICTIONS, Inputs, refusing_bad_inputs
from ..custody.records import COMPARISON_SUMMARY
from ..custody.tables import SavedTable
from ..findings import Code
from ..models.comparison import Fitted
from ..reading.cells import Floats
from ..rebuild.cohort import Cohort
from ..rebuild.from_arrays import buffer_rule, load_array
from .cautions import caution_fields
from .reviews import Json, check_reviews
from .summaries import breakdowns, check_summary, common_fields
from .verdict import judge

PUBLISHED = "comparison/published.json"
CODES = {
    "differences": Code.ENDPOINT,
    "endpoint": Code.ENDPOINT,
    "attainable": Code.ENDPOINT,
    "bootstrap": Code.INTERVAL,
    "interval": Code.INTERVAL,
    "adequacy": Code.ADEQUACY,
    "gate": Code.VERDICT,
    "verdict": Code.VERDICT,
    "reason": Code.VERDICT,
    "best_baseline": Code.ENDPOINT,
    "leads": Code.INTERVAL,
}


def check_readout(audit: Audit, cohort: Cohort, fitted: Fitted, sources: SavedTable, inputs: Inputs) -> None:
    methods = audit.study.comparison_methods
    reviews = check_reviews(audit, sources, cohort, methods, fitted.saved_scores, fitted.scored)
    summary = judge(audit, cohort, fitted, reviews)
    summary |= common_fields(audit, "comparison", inputs.source, reviews)
    summary |= breakdowns(cohort, fitted, reviews, audit.study)
    if audit.study.format > 1:
        summary |= caution_fields(audit, cohort, fitted, reviews)
    check_summary(audit, COMPARISON_SUMMARY, summary, CODES, "C19")
    if inputs.source == "arrays":
        _check_published(audit, cohort, fitted, inputs)
    audit.verdict, audit.counts = summary["verdict"], summary["counts"]


def _check_published(audit: Audit, cohort: Cohort, fitted: Fitted, inputs: Inputs) -> None:
    """How a run on saved arrays compares with the published study (P4)."""
    study, found, site = audit.study, audit.folder.json(PUBLISHED), audit.at(Code.PUBLISHED, PUBLISHED)
    expected: Json = {
        "format_version": study.artifacts["version"],
        "buffer_rule": buffer_rule(cohort.designations, cohort.splits, study),
    }
    if audit.request.without_inputs:
        audit.unconfirmed.append(f"{PUBLISHED}: predictions and is_published_study")
        found = {key: found.get(key) for key in expected}
    else:
        expected["is_published_study"] = study.frozen and audit.has_published_inputs
        expected["predictions"] = _predictions(audit, fitted, inputs) if PREDICTIONS in inputs.parts else []
    site.match("the record", found, expected, study.tolerances.statistic)


def _predictions(audit: Audit, fitted: Fitted, inputs: Inputs) -> list[Json]:
    with refusing_bad_inputs(audit):
        published = load_array(inputs.parts[PREDICTIONS][0], "scores", fitted.saved_scores.shape)
    rows, limits = [], audit.study.tolerances
    for index, method in enumerate(audit.study.comparison_methods):
        difference = largest_difference(fitted.saved_scores[fitted.scored, index], published[fitted.scored, index])
        tolerance = limits.linear_score if method.ranker == "logistic" else limits.kernel_score
        within = difference is not None and difference <= tolerance
        rows.append({"method": method.name, "max_difference": difference, "tolerance": tolerance, "within": within})
    return rows


def largest_difference(one: Floats, other: Floats) -> float | None:
    differences = np.abs(one - other)
    return float(differences.max()) if len(differences) and np.isfinite(differences).all() else None
