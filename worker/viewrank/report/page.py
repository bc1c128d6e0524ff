"""From an attempt's standing to every file of its report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from viewrank import __version__
from viewrank.custody.attempt import ORIGIN
from viewrank.custody.records import Origin
from viewrank.report.ablation_tables import ablation_tables
from viewrank.report.cards import CAUTION, cards_for
from viewrank.report.comparison_tables import comparison_tables
from viewrank.report.custody_tables import attempts_table, custody_tables
from viewrank.report.lists import review_lists
from viewrank.report.results import Results, Unreadable, load_results
from viewrank.report.standing import Standing, earlier_readouts_of_other_specs, other_attempts
from viewrank.report.table import Table, in_words, show
from viewrank.report.words import VERDICTS, verdict_sentences
from viewrank.surveys.records import PublishedComparison

PAGE = "report.html"
Files = Mapping[str, bytes]


def build_report(standing: Standing, card_ids: Sequence[str]) -> tuple[Standing, Files]:
    """The files by their paths, and the standing that they show, which reading the results may have lowered."""
    if standing.shows_results:
        try:
            return standing, _with_results(standing, load_results(standing), card_ids)
        except Unreadable as error:
            standing = replace(standing, state="unreadable", reasons=[str(error)])
    tables = _by_name(custody_tables(standing))
    return standing, _as_csv(tables, standing) | {PAGE: render("stopped.html", standing=standing, tables=tables)}


def render(template: str, **values: object) -> bytes:
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"show": show, "in_words": in_words}
    return environment.get_template(template).render(values, version=__version__).encode(errors="replace")


def _with_results(standing: Standing, results: Results, card_ids: Sequence[str]) -> Files:
    cards = cards_for(card_ids, results)  # first, so that a mistyped ID is refused at once

    from viewrank.report.figures import draw_figures

    summary, ablation, others = results.comparison, results.ablation, other_attempts(standing)
    figures = draw_figures(results, standing)
    tables = _by_name(
        comparison_tables(results),
        ablation_tables(ablation, results.protocol.diagnosis) if ablation else [],
        custody_tables(standing),
        [attempts_table(others, standing, results.spec.protocol_sha256)],
    )
    page = render(
        "results.html",
        standing=standing,
        summary=summary,
        ablation=ablation,
        protocol=results.protocol,
        verdict=VERDICTS[summary.verdict],
        sentences=verdict_sentences(summary),
        caveats=summary.caveats + (ablation.caveats if ablation else []),
        published=results.optional("comparison/published.json", PublishedComparison),
        origin=results.optional(ORIGIN, Origin),
        other_specs=earlier_readouts_of_other_specs(standing, others),
        methods=[load.name for load in results.loads],
        figures=figures,
        tables=tables,
        cards=cards,
        card_caution=CAUTION,
    )
    pdfs = {f"figures/{name}.pdf": figure.pdf for name, figure in figures.items()}
    return pdfs | _as_csv(tables, standing) | dict(review_lists(results, standing)) | {PAGE: page}


def _by_name(*groups: Iterable[Table]) -> dict[str, Table]:
    return {table.name: table for group in groups for table in group}


def _as_csv(tables: dict[str, Table], standing: Standing) -> dict[str, bytes]:
    return {f"tables/{name}.csv": table.csv(standing.stamp) for name, table in tables.items() if table.rows}
