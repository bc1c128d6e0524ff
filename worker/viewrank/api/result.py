"""A finished attempt, from Python."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from viewrank import child
from viewrank.api.staging import PathLike, Tabular, as_arrow, is_a, write_table
from viewrank.cohort.inputs import root_of
from viewrank.custody.artifacts import read_table
from viewrank.custody.attempt import REGISTERED_SPEC
from viewrank.custody.receipts import Finding, Statement
from viewrank.custody.stored import read_comparison
from viewrank.errors import BudgetError, InputError, ViewrankError
from viewrank.report import words
from viewrank.report.results import load_results
from viewrank.report.standing import Standing, standing_of
from viewrank.report.table import Table
from viewrank.study.summaries import ComparisonSummary, Interval, OwnComparisonSummary, Verdict

if TYPE_CHECKING:
    from viewrank.scoring import Scorer

_WITH_A_RECEIPT = (0, 1, 4)  # the checker's exit codes
_CHECKER_ERRORS: dict[int, type[ViewrankError]] = {2: InputError, 3: BudgetError}


@dataclass(frozen=True)
class Check:
    """What the independent checker found. It is true if the attempt is verified and meets every requirement."""

    verified: bool
    unmet: list[str]
    scope: dict[str, bool]
    limits: list[str]
    findings: list[Finding]

    def __bool__(self) -> bool:
        return self.verified and not self.unmet


class Result:
    """An attempt's folder. It holds no data itself, so it is cheap to send to another process."""

    def __init__(self, folder: Path, spec: Path | None = None) -> None:
        self.folder, self._spec = folder.absolute(), spec

    @cached_property
    def summary(self) -> ComparisonSummary:
        """All of `comparison/summary.json`."""
        return read_comparison(self.folder)

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def found(self) -> dict[str, int]:
        """The positives that each method found in its reviews."""
        return {load.name: load.recovered for load in self.summary.methods}

    @property
    def gain(self) -> float | None:
        """Over the best baseline, as a share of all positives."""
        return self.summary.endpoint

    @property
    def interval(self) -> Interval | None:
        return self.summary.interval

    @property
    def gains(self) -> dict[str, float | None]:
        """Over each baseline."""
        return self.summary.differences

    @property
    def intervals(self) -> dict[str, Interval | None]:
        """Of each gain. The frozen study has only `interval`."""
        leads = self.summary.leads if isinstance(self.summary, OwnComparisonSummary) else []
        return {lead.baseline: lead.interval for lead in leads}

    @property
    def sources(self) -> pa.Table:
        """Each object's block, fold and label, and every method's held-out score and review flags."""
        return read_table(
            self.folder / ("ablation" if (self.folder / "ablation").exists() else "comparison") / "sources.parquet"
        )

    @property
    def features(self) -> pa.Table:
        return read_table(self.folder / "comparison" / "features.parquet")

    def check(
        self, require: Sequence[str] = (), *, data: PathLike | None = None, spec: PathLike | None = None
    ) -> Check:
        """Runs `viewrank-check`. For someone else's attempt, give your own copies of its `data` and `spec`."""
        copy = self.folder / REGISTERED_SPEC
        options = {"require": ",".join([require] if isinstance(require, str) else require), "data": data}
        options["spec"] = spec or self._spec or (copy if copy.is_file() else None)
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        command = [sys.executable, "-P", "-m", "viewrank_check", "--json", *flags, "--", str(self.folder)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False)
        if done.returncode not in _WITH_A_RECEIPT or not done.stdout:
            raise _CHECKER_ERRORS.get(done.returncode, ViewrankError)(done.stderr.strip())
        found = msgspec.convert(json.loads(done.stdout), Statement).predicate
        return Check(found.verified, found.unmet, found.scope, found.limits, found.findings)

    def report(self, *, cards: Sequence[str] = (), bundle: PathLike | None = None) -> Path:
        """Writes the page, its lists and its figures, and gives the page's path."""
        options = [*(f"--card={name}" for name in cards), *([f"--bundle={Path(bundle).absolute()}"] if bundle else [])]
        return Path(child.converse("report", *options, "--", str(self.folder)).result["report"])

    def score(self, table: PathLike | Tabular, *, joins: PathLike | None = None) -> Tabular:
        """Ranks new objects with the saved models, one row for each, in order. These scores are not checked.

        A pandas table gives a pandas table with the same index, as `map_partitions` needs; any other gives Arrow.
        A table in memory is joined to the catalogues in `joins`, or else to the study's own.
        """
        scorer, folder = _scorer(self.folder, tuple(self._receipts())), Path(joins) if joins else None
        if isinstance(table, str | os.PathLike):
            return pa.concat_tables([scorer.empty(), *scorer.score(Path(table), folder)])
        parts = [scorer.empty()]
        if len(table):
            with TemporaryDirectory(prefix="viewrank-") as scratch:
                write_table(_named(table, scorer.id_column), path := Path(scratch, "table.parquet"))
                parts += scorer.score(path, folder or root_of(scorer.data))
        scored = pa.concat_tables(parts)
        return scored.to_pandas().set_axis(table.index) if is_a(table, "pandas", "DataFrame") else scored

    def __repr__(self) -> str:
        opening, table, closing = self._shown()
        return "\n\n".join([opening, table.text(), closing] if table.rows else [opening, closing])

    def _repr_html_(self) -> str:
        opening, table, closing = self._shown()
        rows = [("th", table.headings), *(("td", table.shown(row)) for row in table.rows)]
        cells = "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>" for tag, row in rows)
        return f"<p>{escape(opening)}</p><table>{cells}</table><p>{escape(closing)}</p>"

    def _shown(self) -> tuple[str, Table, str]:
        """As on the page, an attempt that failed its check shows no result."""
        standing = self._standing()
        if not standing.shows_results:
            return standing.in_sentences(), Table.of([], []), str(self.folder)
        rows = [
            (name, found, self.gains.get(name), *(self.intervals.get(name) or (None, None)))
            for name, found in self.found.items()
        ]
        table = Table.of(["method", "positives found", "embedding's gain", "from", "to"], rows)
        results = load_results(self.folder)
        cautions = (f"Caution: {caution}" for caution in (*words.cautions(results), *standing.cautions()))
        opening = " ".join([f"{words.headline(results)}.", *words.findings(results)])
        return opening, table, " ".join([standing.in_sentences(), *cautions])

    def _standing(self) -> Standing:
        return standing_of(str(self.folder), self.folder.parent.parent)

    def _receipts(self) -> list[Path]:
        return sorted((self.folder.parent.parent / "receipts" / self.folder.name).glob("*.json"))


def load(run: PathLike | None = None, out: PathLike = "out") -> Result:
    """An attempt by its folder or id, or else the newest in `out`."""
    standing = standing_of(None if run is None else str(run), Path(out))
    if not standing.shows_results:
        raise standing.refusal("there is no result to load")
    return Result(standing.folder)


@lru_cache(maxsize=2)
def _scorer(folder: Path, _receipts: tuple[Path, ...]) -> Scorer:
    """Loaded once in each process, and again after another check."""
    from viewrank.scoring import Scorer

    return Scorer(standing_of(str(folder), folder.parent.parent))


def _named(table: Tabular, id_column: str) -> Tabular:
    """Rows come back by position, so one without an ID, as Dask makes to learn the columns, can be scored too."""
    if is_a(table, "astropy.table", "Table"):
        return table
    arrow = as_arrow(table)
    if id_column not in arrow.column_names or not arrow[id_column].null_count:
        return arrow
    named = pc.fill_null(arrow[id_column].cast(pa.string()), "(no ID)")
    return arrow.set_column(arrow.column_names.index(id_column), id_column, named)
