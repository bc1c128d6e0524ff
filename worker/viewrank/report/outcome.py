"""What `viewrank run` prints when it has finished, read back from the attempt's own summaries."""

import shlex
from pathlib import Path
from textwrap import fill

from viewrank.custody.stored import read_comparison
from viewrank.report.comparison_tables import published_tables
from viewrank.report.results import Results
from viewrank.report.table import WIDTH, Table, in_words
from viewrank.report.words import VERDICTS, verdict_sentences
from viewrank.spec import Spec
from viewrank.study.summaries import ComparisonSummary
from viewrank.surveys.records import PublishedComparison


def outcome_json(attempt: Path) -> dict[str, object]:
    summary = read_comparison(attempt)
    fields = {
        name: getattr(summary, name) for name in ("study", "verdict", "endpoint", "interval", "counts", "methods")
    }
    return {"attempt": str(attempt), "verified": False} | fields


def outcome_text(attempt: Path, spec: Spec, user_spec: Path | None) -> str:
    results = Results(attempt, spec)
    comparison, ablation = results.comparison, results.ablation
    mark = "SIMULATED data. " * comparison.study.simulated
    paragraphs = [
        _heading(comparison, mark),
        _methods(results).text(),
        fill(f"{mark}{VERDICTS[comparison.verdict]}. {' '.join(verdict_sentences(comparison))}", WIDTH),
    ]
    if ablation:
        fits = ", ".join(f"{entry.method} {in_words(entry.result)}" for entry in ablation.diagnosis)
        paragraphs.append(fill(f"The ablation is exploratory and names no winner. Fit diagnosis: {fits}.", WIDTH))
    published = results.optional("comparison/published.json", PublishedComparison)
    if published and published.buffer_rule == "published":
        paragraphs.append("The saved splits use the published program's buffer, on a 50-degree period.")
    paragraphs += (f"{own.title}:\n{own.text()}\n{own.note}" for own in published_tables(results) if own.rows)
    check = shlex.join(["viewrank-check", str(attempt), *(["--spec", str(user_spec)] if user_spec else [])])
    paragraphs.append(f"Files: {attempt}\nThis result is unverified until the checker passes: {check}")
    return "\n" + "\n\n".join(paragraphs)


def _heading(summary: ComparisonSummary, mark: str) -> str:
    study, counts = summary.study, summary.counts
    return (
        f"{mark}{study.name} ({'the frozen study' if study.frozen else 'your own spec, not the frozen study'})\n"
        f"{counts.requested:,} rows: {counts.positive:,} positive, {counts.negative:,} negative, "
        f"{counts.unknown:,} unknown. Labels: {study.label_role}."
    )


def _methods(results: Results) -> Table:
    rows: list[dict[str, object]] = [
        {
            "method": load.name,
            f"positives in {load.reviews:,} reviews": load.recovered,
            f"unknown in all {load.all_reviews:,}": load.all_unknown,
        }
        for load in results.loads
    ]
    for row, contrast in zip(rows, results.ablation.methods if results.ablation else [], strict=False):
        row["held-out AUC"] = contrast.macro.test_auc
    return Table("outcome", "", rows)
