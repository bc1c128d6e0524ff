"""The report beside an attempt: that its verdict and its lists are the attempt's (V13)."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ..audit import Audit
from ..custody.tables import SavedTable
from ..findings import Code
from ..paths import is_file
from ..reading.cells import Floats, Ints
from ..reading.source import tag_of
from ..rebuild.cohort import UNKNOWN, Cohort
from ..rebuild.splits import hash_places
from ..request import is_litter
from ..site import Site
from ..spec.protocol import exact

PAGE = "report.html"
PHRASES = {
    "supported": "Gain supported",
    "no_gain_demonstrated": "No gain demonstrated",
    "insufficient_evidence": "Insufficient evidence",
}
LEAST_FOLLOW_UP = 100
REMEDY = "`viewrank report` writes the report anew"


def check_report(audit: Audit, cohort: Cohort) -> None:
    folder = audit.request.run.parent.parent / "reports" / audit.request.run.name
    page = Page(folder / PAGE)
    has_lists = any(is_file(path) and not is_litter(path.name) for path in (folder / "review_lists").glob("*"))
    if "verdict" not in page.ids and ("no-result" in page.ids or not has_lists):
        return
    if page.verdict != (phrase := PHRASES[str(audit.verdict)]):
        _site(audit, PAGE).report(f"the page does not state the attempt's verdict; {REMEDY}", page.verdict, phrase)
    study, names = audit.study, cohort.designations
    methods = [
        method.name for method in study.comparison_methods + (study.ablation_methods if audit.has_ablation else [])
    ]
    path = f"{'ablation' if audit.has_ablation else 'comparison'}/sources.parquet"
    sources = SavedTable(audit, path, {"<method>": methods})
    places = hash_places(names) if "follow-up" in page.ids else None
    for method in methods:
        _check_lists(audit, folder, f"review_lists/{method}", names[sources[f"review_all_{method}"]])
        if places is not None:
            rows = follow_up(sources[f"score_{method}"], cohort, places, study.protocol.review.fraction)
            _check_lists(audit, folder, f"follow_up/{method}", names[rows])


def follow_up(scores: Floats, cohort: Cohort, hash_place: Ints, fraction: float) -> Ints:
    """The unlabelled rows that stand highest in their folds."""
    is_scored, percentile = ~np.isnan(scores), np.zeros(len(scores))
    for fold in np.unique(cohort.splits.fold[is_scored]):
        rows = is_scored & (cohort.splits.fold == fold)
        ordered = np.sort(scores[rows])
        lower, lower_or_equal = (np.searchsorted(ordered, scores[rows], side) for side in ("left", "right"))
        # One rounded division of whole numbers keeps the order of the exact fractions, up to 47 million rows a fold.
        percentile[rows] = (lower + lower_or_equal) / (2 * len(ordered))
    unknown = np.flatnonzero(is_scored & (cohort.labels == UNKNOWN))
    best_first = unknown[np.lexsort((hash_place[unknown], -percentile[unknown]))]
    return best_first[: max(LEAST_FOLLOW_UP, math.ceil(exact(fraction) * len(unknown)))]


def _site(audit: Audit, name: str) -> Site:
    return audit.at(Code.REPORT, f"reports/{audit.request.run.name}/{name}")


def _check_lists(audit: Audit, folder: Path, stem: str, designations: Iterable[str]) -> None:
    for suffix, (read, spell) in LISTS.items():
        site, path = _site(audit, stem + suffix), folder / (stem + suffix)
        if not is_file(path):
            site.report(f"the report lacks this list; {REMEDY}")
            continue
        try:
            listed = Counter(read(path))
        except (ValueError, LookupError, csv.Error, ElementTree.ParseError) as error:
            site.report(f"the list cannot be read ({error}); {REMEDY}")
            continue
        selected = Counter(map(spell, designations))
        missing, extra = selected - listed, listed - selected
        if missing or extra:
            message = f"the list lacks {missing.total()} of the selected rows, and adds {extra.total()}; {REMEDY}"
            site.report(message, designation=min(missing or extra))


def _read_csv(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        first = file.readline()
        for delimiter in ",;\t":
            if "designation" in (header := next(csv.reader([first], delimiter=delimiter))):
                column = header.index("designation")
                yield from (row[column] for row in csv.reader(file, delimiter=delimiter) if any(row))
                return
    raise ValueError("it has no designation column")


def _read_votable(path: Path) -> Iterator[str]:
    fields = []
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            tag = tag_of(element)
            if tag == "FIELD":
                fields.append(element.get("name"))
            elif tag == "TR":
                yield element[fields.index("designation")].text or ""
                element.clear()
            elif tag in ("BINARY", "BINARY2", "FITS"):
                raise ValueError("its rows are not TABLEDATA")
    if "designation" not in fields:
        raise ValueError("it has no designation column")


def as_in_csv(designation: str) -> str:
    return "'" + designation if designation.lstrip().startswith(("=", "+", "-", "@")) else designation


def as_in_votable(designation: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in designation)


LISTS: dict[str, tuple[Callable[[Path], Iterator[str]], Callable[[str], str]]] = {
    ".csv": (_read_csv, as_in_csv),
    ".vot": (_read_votable, as_in_votable),
}


class Page(HTMLParser):
    """The ids of a page's elements, and the verdict that its text states. A page that is not there has neither."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str | None] = set()
        self._whole: list[str] = []
        self._inside: list[str] = []
        self._verdict_tag, self._depth, self._is_code = "", 0, False
        if is_file(path):
            self.feed(path.read_text(encoding="utf-8", errors="replace").replace("<![", "<!"))  # as browsers read it
            self.close()

    @property
    def verdict(self) -> str | None:
        text = " ".join("".join(self._inside if "verdict" in self.ids else self._whole).split())
        first = re.search("|".join(PHRASES.values()), text)
        return first[0] if first else None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        name = dict(attrs).get("id")
        if name == "verdict" and name not in self.ids:
            self._verdict_tag, self._depth = tag, 1
        elif self._depth and tag == self._verdict_tag:
            self._depth += 1
        self.ids.add(name)
        self._is_code = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        if self._depth and tag == self._verdict_tag:
            self._depth -= 1

    def handle_data(self, data: str) -> None:
        if not self._is_code:
            self._whole.append(data)
            if self._depth:
                self._inside.append(data)
