"""What `viewrank run` prints when it has finished, read back from the attempt's own summaries."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from viewrank.custody.stored import notices_of
from viewrank.report import words
from viewrank.report.comparison_tables import gains_table, published_tables
from viewrank.report.results import Results
from viewrank.report.table import Table, in_words, paragraph
from viewrank.spec import Spec

_KEYS = ("study", "verdict", "endpoint", "interval", "counts", "methods")
_OWN_KEYS = ("reason", "best_baseline", "leads", "near_chance", "likely_leaks", "blocks")


def outcome_json(attempt: Path, spec: Spec) -> dict[str, object]:
    results = Results(attempt, spec)
    fields = {key: getattr(results.comparison, key) for key in _KEYS + (_OWN_KEYS if results.own else ())}
    cautions = [*words.cautions(results), *notices_of(attempt)]
    return {"attempt": str(attempt), "verified": False, **fields, "loosened": results.loosened, "cautions": cautions}


def outcome_text(attempt: Path, spec: Spec, user_spec: Path | None) -> str:
    results = Results(attempt, spec)
    check = shlex.join(["viewrank-check", str(attempt), *(["--spec", str(user_spec)] if user_spec else [])])
    verdict = verdict_text(results, [*words.cautions(results), *notices_of(attempt)])
    ending = f"Files: {attempt}\nThis result is unverified until the checker passes: {check}"
    return "\n" + "\n\n".join([*_details(results), verdict, ending])


def verdict_text(results: Results, cautions: Sequence[str]) -> str:
    """The paragraphs that a reader needs even if they read nothing else."""
    mark = "SIMULATED data. " * results.comparison.study.simulated
    subject = paragraph(words.subject(results), *words.contenders(results))
    verdict = paragraph(f"{mark}{words.headline(results)}.", *words.findings(results))
    return "\n".join([subject, "", verdict, *(paragraph("Caution:", caution, indent="  ") for caution in cautions)])


def _details(results: Results) -> Iterator[str]:
    study = results.comparison.study
    kind = "" if results.table else " (the frozen study)" if study.frozen else " (not the frozen study)"
    yield f"{'SIMULATED data. ' * study.simulated}{study.name}{kind}"
    if results.own:
        yield paragraph(*words.sky_rule(results))
    if results.loads[0].all_reviews:
        yield f"{paragraph(words.review_rule(results))}\n\n{_methods(results).text()}"
    if results.own and results.positives:
        yield gains_table(results).text()
    if results.ablation:
        fits = ", ".join(f"`{own.method}` {in_words(own.result)}" for own in results.ablation.diagnosis)
        ablation = f"The methods after the first {len(results.comparison.methods)} are the ablation"
        yield paragraph(f"{ablation}, which names no winner. Overfit or underfit: {fits}.")
    if results.published and results.published.buffer_rule == "published":
        yield "The saved splits use the published program's buffer, on a 50-degree period."
    yield from (f"{own.title}:\n{own.text()}\n{own.note}" for own in published_tables(results) if own.rows)


def _methods(results: Results) -> Table:
    unlabelled = results.comparison.counts.unknown
    rows = [
        {
            "Method": load.name,
            f"Positives in {load.reviews:,} reviews": load.recovered,
            f"Unlabelled in {load.all_reviews:,} picks from all": load.all_unknown if unlabelled else None,
            "Held-out AUC": results.aucs.get(load.name),
        }
        for load in results.loads
    ]
    return Table("outcome", "", rows).without_empty_columns()
