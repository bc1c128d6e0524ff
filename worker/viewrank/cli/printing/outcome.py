"""What `viewrank run` prints when it has finished, read back from the attempt's own summaries."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from viewrank.cli.terminal import WIDTH, table
from viewrank.io.files import read_json
from viewrank.report.plain_words import VERDICTS, verdict_sentences
from viewrank.spec import Spec
from viewrank.spec.settings import Published
from viewrank.study.summaries import AblationSummary, ComparisonSummary
from viewrank.surveys.records import PublishedComparison


def outcome_json(attempt: Path) -> dict[str, object]:
    summary = read_json(attempt / "comparison" / "summary.json", ComparisonSummary)
    fields = {
        name: getattr(summary, name) for name in ("study", "verdict", "endpoint", "interval", "counts", "methods")
    }
    return {"attempt": str(attempt), "verified": False} | fields


def outcome_text(attempt: Path, spec: Spec, user_spec: Path | None) -> str:
    comparison = read_json(attempt / "comparison" / "summary.json", ComparisonSummary)
    ablation_file, published_file = attempt / "ablation" / "summary.json", attempt / "comparison" / "published.json"
    ablation = read_json(ablation_file, AblationSummary) if ablation_file.exists() else None
    mark = "SIMULATED data. " * comparison.study.simulated
    paragraphs = [
        _heading(comparison, mark),
        _methods(comparison, ablation),
        fill(f"{mark}{VERDICTS[comparison.verdict]}. {' '.join(verdict_sentences(comparison))}", WIDTH),
    ]
    if ablation:
        results = ", ".join(f"{entry.method} {entry.result.replace('_', ' ')}" for entry in ablation.diagnosis)
        paragraphs.append(fill(f"The ablation is exploratory and names no winner. Fit diagnosis: {results}.", WIDTH))
    if published_file.exists():
        paragraphs += _beside_published(
            read_json(published_file, PublishedComparison), comparison, ablation, spec.published
        )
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


def _methods(comparison: ComparisonSummary, ablation: AblationSummary | None) -> str:
    loads = [contrast.load for contrast in ablation.methods] if ablation else comparison.methods
    header = ["method", f"positives in {loads[0].reviews:,} reviews", f"unknown in all {loads[0].all_reviews:,}"]
    rows: list[list[object]] = [[load.name, load.recovered, load.all_unknown] for load in loads]
    if ablation:
        header.append("held-out AUC")
        rows = [[*row, contrast.macro.test_auc] for row, contrast in zip(rows, ablation.methods, strict=True)]
    return table(header, rows)


def _beside_published(
    record: PublishedComparison, comparison: ComparisonSummary, ablation: AblationSummary | None, published: Published
) -> Iterator[str]:
    if record.buffer_rule == "published":
        yield "The saved splits use the published program's buffer, on a 50-degree period."
    if record.predictions:
        rows = [
            [
                entry.method,
                None if entry.max_difference is None else f"{entry.max_difference:.1e}",
                f"{entry.tolerance:.0e}",
                entry.within,
            ]
            for entry in record.predictions
        ]
        yield table(["against predictions.npz", "largest difference", "tolerance", "within"], rows)
        yield "The linear model is refitted, and solvers stop at different points, so its tolerance is wider."
    if record.is_published_study:
        low, high = published.interval
        yield (
            f"These are the published study's files. It reported: {published.verdict.replace('_', ' ')}, "
            f"endpoint {published.endpoint}, interval {low} to {high}."
        )
        auc = {contrast.name: contrast.macro.test_auc for contrast in ablation.methods} if ablation else {}
        loads = [contrast.load for contrast in ablation.methods] if ablation else comparison.methods
        yield table(
            ["method", "recovered", "published", "unknown", "published", "AUC", "published"],
            (
                [
                    load.name,
                    load.recovered,
                    theirs.recovered,
                    load.all_unknown,
                    theirs.all_unknown,
                    auc.get(load.name),
                    theirs.held_out_auc,
                ]
                for load, theirs in zip(loads, published.methods, strict=False)
            ),
        )
