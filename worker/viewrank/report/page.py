"""From an attempt's standing to every file of its report."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape

from viewrank import __version__
from viewrank.custody.attempt import ORIGIN
from viewrank.custody.records import Origin
from viewrank.errors import printable
from viewrank.report import words
from viewrank.report.ablation_tables import ablation_tables
from viewrank.report.cards import CAUTION, cards_for
from viewrank.report.comparison_tables import comparison_tables
from viewrank.report.custody_tables import custody_tables
from viewrank.report.evidence import joins
from viewrank.report.lists import follow_ups, list_files
from viewrank.report.paper import methods_latex, methods_paragraph, references_of
from viewrank.report.results import Results, Unreadable, load_results
from viewrank.report.standing import Standing
from viewrank.report.table import Table, in_words, show

PAGE = "report.html"
Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Contents:
    standing: Standing  # reading the results may have lowered it
    files: Files
    results: Results | None = None
    cautions: Sequence[str] = ()

    @property
    def stamp(self) -> str:
        return self.standing.stamp(words.marks(self.results) if self.results else ())


def build_report(standing: Standing, card_ids: Sequence[str]) -> Contents:
    if standing.shows_results:
        try:
            return _with_results(standing, load_results(standing.folder), card_ids)
        except Unreadable as error:
            standing = replace(standing, state="unreadable", reasons=[str(error)])
    tables, stamp = _by_name(custody_tables(standing)), standing.stamp()
    page = render("stopped.html", standing=standing, stamp=stamp, tables=tables)
    return Contents(standing, _table_files(tables, stamp) | {PAGE: page})


def render(template: str, **values: object) -> bytes:
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
    from markupsafe import Markup

    def prose(text: str) -> Markup:
        return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(printable(text))))

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"show": show, "in_words": in_words, "prose": prose, "quoted": shlex.quote}
    return environment.get_template(template).render(values, version=__version__).encode(errors="replace")


def _with_results(standing: Standing, results: Results, card_ids: Sequence[str]) -> Contents:
    cards = cards_for(card_ids, results)  # first, so that a mistyped ID is refused at once

    from viewrank.report.figures import draw_figures

    assert standing.registration  # or the results could not have been read
    contents = Contents(standing, {}, results, [*words.cautions(results), *standing.cautions()])
    ablation, stamp, pairs = results.ablation, contents.stamp, list(joins(results))
    figures, lists = draw_figures(results, pairs, stamp), list(follow_ups(results, pairs))
    tables = _by_name(
        comparison_tables(results),
        ablation_tables(ablation, results.protocol.diagnosis) if ablation else [],
        custody_tables(standing),
    )
    checked = standing.explanation if standing.passed else "The result has not been independently checked."
    methods = methods_paragraph(results, standing.registration.build.version, [checked, *contents.cautions])
    page = render(
        "results.html",
        standing=standing,
        stamp=stamp,
        results=results,
        words=words,
        cautions=contents.cautions,
        caveats=results.comparison.caveats + (ablation.caveats if ablation else []),
        origin=results.optional(ORIGIN, Origin),
        figures=figures,
        tables=tables,
        follow_ups=lists,
        cards=cards,
        card_caution=CAUTION,
        methods_text=methods,
        references=references_of(methods),
    )
    files = {PAGE: page, "methods.tex": methods_latex(methods, stamp), "CITATION.cff": render("CITATION.cff")}
    files |= {f"figures/{name}.pdf": figure.pdf for name, figure in figures.items()} | _table_files(tables, stamp)
    return replace(contents, files=files | dict(file for own in lists for file in list_files(results, own, stamp)))


def _by_name(*groups: Iterable[Table]) -> dict[str, Table]:
    return {table.name: table for group in groups for table in group if table.rows}


def _table_files(tables: Mapping[str, Table], stamp: str) -> dict[str, bytes]:
    files = {f"tables/{name}.csv": table.csv(stamp) for name, table in tables.items()}
    return files | {f"tables/{name}.tex": table.latex(stamp) for name, table in tables.items()}
