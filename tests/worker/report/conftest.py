"""Attempts and reports that several tests read. A test that alters one takes a copy first."""

import csv
import shutil
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from support import SMALL, check, read_json, run, viewrank

AWKWARD_IDS = ["<script>alert(1)</script>", "=1+1", "@SUM(A1)", 'a&b "$x^$"', "SIM-é\x07"]
TABLE_SPEC = r"""
name = 'my $\frac{ <b>星</b> $'
question = "Is <img src=x onerror=alert(1)> found?"
splits.folds = 3
embedding.rank = 2
review.fraction = 1.0
[table]
id = "name"
longitude = "l"
label = { column = "kind", positive = ["yes"], negative = ["no"], role = "<i>a made-up class</i>" }
bypass = ["<u>a"]
views = { one = ["<u>a", "=b"] }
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

    def summary(self, study="comparison"):
        return read_json(self.attempt / study / "summary.json")

    def csv(self, name):
        with (self.folder / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def report():
    def make(attempt, *words, **options):
        path = Path(viewrank("report", attempt, *words, **options).stdout.splitlines()[-1])
        assert path == attempt.parent.parent / "reports" / attempt.name / "report.html"
        return Report(attempt, path.parent, Page(path.read_text(encoding="utf-8")))

    return make


@pytest.fixture(scope="session")
def verified(tmp_path_factory):
    attempt = run(SMALL / "data", tmp_path_factory.mktemp("verified"))
    check(attempt)
    return attempt


@pytest.fixture(scope="session")
def verified_report(verified, report):
    return report(verified, "--bundle", verified.parent.parent / "bundle.zip")


@pytest.fixture
def copied(verified_report, tmp_path):
    """The verified attempt, its receipt and its report, to alter freely."""
    attempt = verified_report.attempt
    shutil.copytree(attempt.parent.parent, tmp_path / "out")
    return tmp_path / "out" / "runs" / attempt.name


@pytest.fixture(scope="session")
def run_table():
    """Runs a user's study with one view, no latitude, and text that would be code if it were not escaped."""

    def make(out, kinds=("yes", "no", "no", "no", ""), delimiter=","):
        random, ids = np.random.default_rng(1), AWKWARD_IDS + [f"row{number}" for number in range(295)]
        with (out / "table.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerow(["name", "l", "kind", "<u>a", "=b"])
            for row, name in enumerate(ids):
                writer.writerow([name, random.uniform(0, 60), kinds[row % len(kinds)], *random.normal(size=2)])
        return run(out / "table.csv", out, spec=TABLE_SPEC)

    return make


@pytest.fixture(scope="session")
def awkward_ids():
    return AWKWARD_IDS


@pytest.fixture(scope="session")
def own_report(tmp_path_factory, run_table, report):
    return report(run_table(tmp_path_factory.mktemp("own")), "--card", *AWKWARD_IDS)
