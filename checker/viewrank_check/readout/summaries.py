"""The summaries' descriptive fields (C18, C19), and how a rebuilt summary is compared with the saved one."""

from collections.abc import Callable, Iterator

import numpy as np

from ..audit import Audit
from ..custody.records import REGISTRATION
from ..findings import Code
from ..models.comparison import Fitted
from ..reading.cells import Bools, Floats
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, count
from ..spec.study import Study
from .reviews import Json, Reviews, rows_by

# The fields that format 2 adds, or defines anew.
FORMAT_2_CLAUSES = {
    **dict.fromkeys(("interval", "bootstrap", "leads"), "U15"),
    **dict.fromkeys(("reason", "best_baseline", "rankers", "baselines_given", "blocks"), "U17"),
    "adequacy": "U16",
    "near_chance": "U18",
    "likely_leaks": "U19",
    "loosened": "V6",
}


def common_fields(audit: Audit, name: str, source: str, reviews: Reviews) -> Json:
    study, protocol = audit.study, audit.study.protocol
    return {
        "format_version": study.artifacts["version"],
        "study": {
            "name": protocol.name,
            "question": protocol.question,
            "label_role": protocol.label_role,
            "protocol_sha256": study.sha256,
            "frozen": study.frozen,
            "source": source,
            "simulated": audit.simulated,
            "registration_sha256": audit.folder.digests[REGISTRATION],
        },
        "counts": reviews.census(),
        "review_fractions": reviews.fractions(),
        "caveats": [
            {"about": caveat.about, "text": caveat.text} for caveat in protocol.caveats if caveat.study == name
        ],
    }


def check_summary(audit: Audit, path: str, expected: Json, codes: dict[str, Code], clause: str) -> None:
    """Compare every field. One that `codes` does not name is reported as `summary`, under `clause`."""
    found, site = audit.folder.json(path), audit.at(Code.SUMMARY, path, clause=clause)
    site.match("the summary", dict.fromkeys(found), dict.fromkeys(expected))
    clauses = FORMAT_2_CLAUSES if audit.study.format > 1 else {}
    for key in (key for key in expected if key in found):
        code = codes.get(key, Code.SUMMARY)
        field_site = site.under(code, clauses.get(key, code.clause if key in codes else clause))
        field_site.match(
            key, found[key], expected[key], audit.study.tolerances.statistic, relative=audit.study.format > 1
        )


def breakdowns(cohort: Cohort, fitted: Fitted, reviews: Reviews, study: Study) -> Json:
    """The comparison by method, fold, tile and stratum. None of it bears on the verdict."""
    return {
        "methods": reviews.loads(),
        "folds": [_fold(cohort, number, fitted, reviews) for number in range(study.protocol.splits.folds)],
        "tiles": [
            {"tile": tile, "counts": reviews.census(rows), "methods": reviews.loads(rows)}
            for tile, rows in rows_by(cohort.splits.tile).items()
        ],
        "strata": list(_strata(cohort, reviews, study)),
        "covariates": list(_covariates(cohort, study)),
    }


def _fold(cohort: Cohort, number: int, fitted: Fitted, reviews: Reviews) -> Json:
    trains, labels = cohort.splits.trains[:, number], cohort.labels[cohort.references(number)]
    return {
        "fold": number,
        "held_out": reviews.census(cohort.held_out(number)),
        "training": count(trains),
        "buffered": count(~trains & (cohort.splits.fold != number)),
        "training_positive": count(labels == POSITIVE),
        "training_negative": count(labels == NEGATIVE),
        "invalid": fitted.invalid.get(number),
    }


def _strata(cohort: Cohort, reviews: Reviews, study: Study) -> Iterator[Json]:
    def strata(kind: str, name: str, median: float | None, **levels: Bools) -> Iterator[Json]:
        for level, members in levels.items():
            rows = np.flatnonzero(members)
            contents = {"counts": reviews.census(rows), "methods": reviews.loads(rows)}
            yield {"kind": kind, "name": name, "level": level, "median": median} | contents

    for name, columns in study.views.items():
        absent = ~cohort.has_any(columns)
        yield from strata("view", name, None, present=~absent, missing=absent)
    for name in study.protocol.stratify_by:
        values = cohort.features[:, study.features.index(name)]
        absent = np.isnan(values)
        median = None if absent.all() else float(np.median(values[~absent]))
        low = values <= (np.nan if median is None else median)
        yield from strata("feature", name, median, low=low, high=~low & ~absent, missing=absent)


def _covariates(cohort: Cohort, study: Study) -> Iterator[Json]:
    statistics: dict[str, Callable[[Floats], float]] = {"mean": np.mean, "minimum": np.min, "maximum": np.max}
    for name in study.protocol.bypass:
        column = cohort.features[:, study.features.index(name)]
        for rows, members in (("labelled", cohort.labels != UNKNOWN), ("unknown", cohort.labels == UNKNOWN)):
            values = column[members & ~np.isnan(column)]
            described = {
                key: float(statistic(values)) if len(values) else None for key, statistic in statistics.items()
            }
            yield {"feature": name, "rows": rows, "observed": len(values)} | described
