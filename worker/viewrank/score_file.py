"""`viewrank score`: a new table's scores in a file, and a few words on what went into it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as parquet

from viewrank.errors import InputError
from viewrank.io.files import whole_file
from viewrank.io.parts import require_data, stem_of
from viewrank.progress import progress
from viewrank.records import Record
from viewrank.report.standing import standing_of
from viewrank.report.table import FORMULA_STARTS, Table, paragraph
from viewrank.scoring import Scorer

_SHOWN = 10


class Scored(Record, frozen=True):
    path: str
    attempt: str
    checked: bool
    simulated: bool
    rows: int
    in_study: int
    with_view: dict[str, int]
    method: str  # by which `highest` is ordered
    highest: list[tuple[str, float]]

    def text(self) -> str:
        views = ", ".join(f"{view} {rows:,}" for view, rows in self.with_view.items())
        opening = (
            f"{'SIMULATED study. ' * self.simulated}Scored {self.rows:,} objects with the models of {self.attempt}. "
            f"{self.in_study:,} were in the study, and keep their held-out scores. Objects with each view: {views}."
        )
        closing = (
            "These scores were not checked. Sort by percentile, not by score: it is an object's place among those "
            "that its fold held out."
        )
        top = Table.of(["object", f"percentile by {self.method}"], self.highest).text()
        return "\n\n".join([paragraph(opening), top, paragraph(closing), self.path])


def score_to_file(run: str, data: Path, out: Path, output: Path | None = None, joins: Path | None = None) -> Scored:
    standing = standing_of(run, out)
    require_data(data)
    path = output or standing.out / "scores" / standing.id / f"{stem_of(data.resolve())}.parquet"
    if path.suffix.lower() not in (".parquet", ".csv") or path.exists():
        raise InputError(f"{path}: give --output a new file that ends in .parquet or .csv; nothing is overwritten.")
    if path.resolve().is_relative_to((standing.out / "runs").resolve()):
        raise InputError(f"{path} lies among the attempts, which must never change. Name a file elsewhere.")
    scorer, counts = Scorer(standing), Counter[str]()
    by, highest = f"percentile_{scorer.methods[0]}", scorer.empty()
    for part in _written(scorer.score(data, joins), highest.schema, path):
        flags = [name for name in part.column_names if name.startswith("has_") or name == "in_study"]
        counts.update({"rows": len(part)} | {name: pc.sum(part[name]).as_py() for name in flags})
        both = pa.concat_tables([highest, part])
        highest = both.take(pc.top_k_unstable(both, _SHOWN, [by, f"score_{scorer.methods[0]}"]))
        progress(f"scoring: {counts['rows']:,} rows")
    return Scored(
        path=str(path),
        attempt=standing.id,
        checked=False,
        simulated=scorer.simulated,
        rows=counts["rows"],
        in_study=counts["in_study"],
        with_view={name.removeprefix("has_"): rows for name, rows in counts.items() if name.startswith("has_")},
        method=scorer.methods[0],
        highest=list(zip(highest["designation"].to_pylist(), highest[by].to_pylist(), strict=True)),
    )


def _written(parts: Iterator[pa.Table], schema: pa.Schema, path: Path) -> Iterator[pa.Table]:
    as_csv = path.suffix.lower() == ".csv"
    open_writer = arrow_csv.CSVWriter if as_csv else partial(parquet.ParquetWriter, use_dictionary=["fold", "standing"])
    with whole_file(path) as unfinished, open_writer(str(unfinished), schema) as writer:
        for part in parts:
            writer.write_table(part.set_column(0, "designation", _inert(part["designation"])) if as_csv else part)
            yield part


def _inert(names: pa.ChunkedArray) -> pa.ChunkedArray:
    """As in every CSV of ours, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    risky = pc.is_in(pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(names), 0, 1), pa.array(FORMULA_STARTS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", names, ""), names)
