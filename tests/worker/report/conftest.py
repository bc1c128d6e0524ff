"""Attempts and reports that several tests read. A test that alters one takes a copy first."""

import base64
import csv
import shutil
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, check, read_json, run
from viewrank.report.writing import make_report

AWKWARD_IDS = ["<script>alert(1)</script>", "=1+1", "@SUM(A1)", 'a&b "$x^$"', "SIM-0000é\x07"]
TABLE_SPEC = r"""
name = 'my $\frac{ <b>星</b> $'
question = "Is <img src=x onerror=alert(1)> found?"
splits.folds = 3
review.fraction = 0.25
[table]
file = "table.csv"
id = "name"
ra = "ra"
dec = "dec"
label = { column = "kind", positive = ["yes"], negative = ["no"], role = "<i>a made-up class</i>" }
bypass = ["mass"]
views.one = [{ column = "mass", transform = "log10" }, "<u>a"]
views.two = [{ name = "colour", value = "other.g - other.r", where = "other.r < 21" }]
[join.other]
file = "other.csv"
id = "source"
ra = "ra"
dec = "dec"
radius_arcsec = 2
"""
EMBEDDING = """
[candidate]
embedding = ["z"]
trained_on = "<b>nothing</b>"
"""


class Page(HTMLParser):
    """A report as a reader meets it: its text, its tables by name, and its tags."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self._grids, self._row, self._in_cell = "", [], {}, None, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self._grid = self._grids[dict(attributes)["data-name"]] = []
        elif tag == "tr":
            self._grid.append([])
        elif tag in ("td", "th"):
            self._grid[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, text):
        self.text += text
        if self._in_cell:
            self._grid[-1][-1] += text

    def table(self, name):
        header, *rows = self._grids[name]
        return [dict(zip(header, row, strict=True)) for row in rows]

    def column(self, name, heading):
        return [row[heading] for row in self.table(name)]


@dataclass
class Report:
    attempt: Path
    folder: Path
    page: Page
    printed: str

    @property
    def first_screen(self):
        return self.page.text.partition("Who found what")[0].rpartition("sans-serif; } }")[2]

    @property
    def figures(self):
        sources = [attributes["src"] for tag, attributes in self.page.tags if tag == "img"]
        return [base64.b64decode(source.partition(",")[2]).decode() for source in sources]

    def says_first(self, words):
        """Both on the page's first screen and in the terminal."""
        return words in self.first_screen and words in " ".join(self.printed.replace("`", "").split())

    def summary(self, study="comparison"):
        return read_json(self.attempt / study / "summary.json")

    def csv(self, name):
        with (self.folder / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def report():
    def make(attempt, *cards, figures=False, bundle=None):
        """Drawing takes most of a report's time, so it is left out unless a test looks at the figures."""
        with pytest.MonkeyPatch.context() as patch:
            if not figures:
                patch.setattr("viewrank.report.figures.draw_figures", lambda *_: {})
            made = make_report(str(attempt), Path("unused"), cards, bundle)
        assert made.page.parent == attempt.parent.parent / "reports" / attempt.name
        return Report(attempt, made.page.parent, Page(made.page.read_text(encoding="utf-8")), made.text())

    return make


@pytest.fixture(scope="session")
def verified(small_run, tmp_path_factory):
    out = shutil.copytree(small_run.parent.parent, tmp_path_factory.mktemp("verified") / "out")
    check(out / "runs" / small_run.name)
    return out / "runs" / small_run.name


@pytest.fixture(scope="session")
def verified_report(verified, report):
    return report(verified, figures=True, bundle=verified.parent.parent / "bundle.zip")


@pytest.fixture
def copied(verified_report, tmp_path):
    """The verified attempt, its receipt and its report, to alter freely."""
    attempt = verified_report.attempt
    shutil.copytree(attempt.parent.parent, tmp_path / "out")
    return tmp_path / "out" / "runs" / attempt.name


@pytest.fixture
def stored(tmp_path):
    """A tiny table's attempt and receipt, as the first release stored them."""
    return next((shutil.copytree(ROOT / "tests/system/stored/v1", tmp_path / "stored") / "runs").iterdir())


def write_catalogues(data, delimiter, separation, unknown):
    """`z` tells the class, with many ties; `mass` and the colour are noise. Two in three have no counterpart."""
    random, ids = np.random.default_rng(1), AWKWARD_IDS + [f"row{number}" for number in range(395)]
    table, other = [["name", "ra", "dec", "kind", "mass", "<u>a", "z"]], [["source", "ra", "dec", "g", "r"]]
    for row, name in enumerate(ids):
        kind, ra, dec = (
            ("yes", "no", "no", "no", unknown)[row % 5],
            random.uniform(-30, 30) % 360,
            random.uniform(-20, 20),
        )
        mass, z = random.uniform(100, 300) if row else 179.1, round(random.normal(separation * (kind == "yes")))
        table.append([name, ra, dec, kind, mass, random.normal(), z + 10])
        if row % 3 == 0:
            other.append([f"near{row}", ra, dec + 0.5 / 3600, *(random.uniform(18, 22, 2) if row else (20.5, 19.25))])
    other.append(["far0", table[1][1], table[1][2] + 1.5 / 3600, 18.5, 18.25])
    data.mkdir(exist_ok=True)
    for name, rows in {"table": table, "other": other}.items():
        with (data / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.fixture(scope="session")
def run_table():
    """Runs a user's study with a join, and with text that would be code if it were not escaped."""

    def make(out, *words, settings="", candidate=EMBEDDING, delimiter=",", separation=2.5, unknown=""):
        write_catalogues(out / "data", delimiter, separation, unknown)
        return run(out / "data", out, *words, spec=settings + TABLE_SPEC + candidate)

    return make


@pytest.fixture(scope="session")
def awkward_ids():
    return AWKWARD_IDS


@pytest.fixture(scope="session")
def own_report(tmp_path_factory, run_table, report):
    return report(run_table(tmp_path_factory.mktemp("own"), "--only", "comparison"), *AWKWARD_IDS, figures=True)
