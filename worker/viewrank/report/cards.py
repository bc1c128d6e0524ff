"""Evidence cards: what one object was joined to, what was measured, and where each method ranked it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict

from viewrank.arrays import count
from viewrank.errors import InputError
from viewrank.report import words
from viewrank.report.evidence import LEDGERS, Formula, feature_ledger, formulas
from viewrank.report.results import LABELS, PHYSICAL_STATUS, Columns, Results, load_results, plain_values
from viewrank.report.standing import Standing, standing_of
from viewrank.report.table import MEASURED, Row, Table, in_words, key_of, paragraph, show
from viewrank.study.cohort import UNKNOWN

MAX_CARDS = 20  # the protocol's limit on the cards that go with a result
CAUTION = "A card is not a physical candidate. Scores only put objects in order, and are not probabilities."
_REASONS = {
    "observed": "observed",
    "absent": "absent: no counterpart, or an empty cell",
    "censored": "censored: not detected, or not positive",
    "failed_quality": "failed quality: rejected by a flag or a cut",
    "ambiguous": "ambiguous: no one record is this object's",
    "unrecorded": "unrecorded: saved arrays keep no reason",
}
_SEPARATION = "Separation (arcsec)"
_SKY = {"GLON": "glon", "GLAT": "glat", "RA": "ra", "Dec": "dec"}
Entry = dict[str, Any]


@dataclass(frozen=True)
class Card:
    designation: str
    facts: Row
    tables: list[Table]

    def record(self) -> dict[str, object]:
        facts = {key_of(heading): value for heading, value in self.facts.items()}
        return {"designation": self.designation, **facts} | {table.name: table.records() for table in self.tables}

    def text(self, stamp: str) -> str:
        width = max(map(len, self.facts))
        facts = (f"{heading:<{width}}  {show(value, '.5f')}" for heading, value in self.facts.items())
        tables = (
            f"{own.title}:\n{own.without_empty_columns().text()}" if own.rows else f"{own.title}: none"
            for own in self.tables
        )
        return "\n\n".join(["\n".join([f"=== {self.designation} ({stamp}) ===", *facts]), *tables])


@dataclass(frozen=True)
class Explanation:
    standing: Standing
    results: Results
    cards: list[Card]

    def record(self) -> dict[str, object]:
        return self.standing.summary() | {"caution": CAUTION, "cards": [card.record() for card in self.cards]}

    def text(self) -> str:
        stamp, subject = self.standing.stamp(words.marks(self.results)), words.subject(self.results)
        opening = f"{self.standing.in_sentences()}\n{paragraph(f'Attempt {self.standing.id}.', subject)}"
        return "\n\n".join([opening, *(card.text(stamp) for card in self.cards), CAUTION])


def explain(ids: Sequence[str], run: str | None, out: Path) -> Explanation:
    standing = standing_of(run, out)
    if not standing.shows_results:
        raise standing.refusal("there is no result to explain")
    results = load_results(standing.folder)
    return Explanation(standing, results, cards_for(ids, results))


def cards_for(ids: Sequence[str], results: Results) -> list[Card]:
    rows = {designation: _row_of(designation, results) for designation in ids}
    if not rows:
        return []
    saved, features, ranks = _Saved(results, list(rows)), formulas(results), _ranks(list(rows.values()), results)
    return [
        Card(name, _facts(row, results), [*saved.joins(name), saved.features(name, features), own])
        for (name, row), own in zip(rows.items(), ranks, strict=True)
    ]


def _row_of(designation: str, results: Results) -> int:
    if designation in results.ids:
        return results.ids.index(designation)
    similar = [name for name in results.ids if designation.strip().lower() in name.lower()]
    hint = f"Did you mean `{similar[0]}`?" if similar else f"Designations look like `{results.ids[0]}`."
    raise InputError(f"`{designation}` is not among the {len(results.ids):,} objects of this attempt. {hint}")


def _facts(row: int, results: Results) -> Row:
    sources, sky = results.sources, results.sky
    fold, group = int(sources["fold"][row]), sources["group"]
    invalid = results.comparison.folds[fold].invalid
    return {
        "Label": LABELS[sources["label"][row]],
        "Physical status": PHYSICAL_STATUS,
        **{heading: plain_values(sky[axis][[row]])[0] if axis in sky else None for heading, axis in _SKY.items()},
        "Tile": int(sources["tile"][row]),
        "Fold": fold,
        "Fold state": f"invalid: {in_words(invalid)}" if invalid else "valid",
        "Group": group[row],
        "Rows in group": count(group == group[row]),
    }


def _ranks(rows: Sequence[int], results: Results) -> list[Table]:
    sources, labelled = results.sources, results.sources["label"] != UNKNOWN
    scored = results.scored & np.isin(results.pool, results.pool[list(rows)])
    lines: list[list[Row]] = [[] for _ in rows]
    for method in (load.name for load in results.loads):
        of_all, of_labelled = results.ranks(method, scored), results.ranks(method, scored & labelled)
        for row, own in zip(rows, lines, strict=True):
            line = {
                "Score": float(sources[f"score_{method}"][row]),
                f"Rank in {results.pool_name}": int(of_all[row]),
                "Of": count(scored & (results.pool == results.pool[row])),
                "Reviewed": bool(sources[f"review_all_{method}"][row]),
                "Rank among labelled": int(of_labelled[row]) or None,
                "Reviewed among labelled": bool(sources[f"review_{method}"][row]) if labelled[row] else None,
            }
            own.append({"Method": method} | (line if scored[row] else dict.fromkeys(line)))
    return [Table("ranks", "Ranks", own, formats={"Score": "+.4f"}) for own in lines]


class _Saved:
    """The entries of the saved tables that concern a few objects. Each table is read once."""

    def __init__(self, results: Results, ids: Sequence[str]) -> None:
        self._results, self._ids, self._ledger = results, ids, feature_ledger(results)
        self._entries: dict[str, list[Entry]] = {}

    def of(self, designation: str, table: str, folder: str = LEDGERS) -> list[Entry]:
        if table not in self._entries:
            self._entries[table] = self._table(table, folder).rows_with("designation", self._ids)
        return [entry for entry in self._entries[table] if entry["designation"] == designation]

    def _table(self, table: str, folder: str = LEDGERS) -> Columns:
        return Columns(self._results.folder, f"{folder}/{table}.parquet")

    def features(self, designation: str, features: Mapping[str, Formula]) -> Table:
        reasons = {code: _REASONS[name] for name, code in asdict(self._results.protocol.reasons).items()}
        (values,), cells = self.of(designation, "features", "comparison"), self._cells(designation)
        rows = [
            {
                "View": own.view,
                "Feature": own.name,
                "Formula": own.text + (f" where {own.where}" if own.where else ""),
                "Value": values[own.name],
                "Unit": own.unit,
                "State": reasons[values[f"reason_{own.name}"]],
                "Inputs": "; ".join(cells[spelling] for spelling in own.inputs if spelling in cells),
            }
            for own in features.values()
        ]
        return Table("features", "Features", rows, formats={"Value": MEASURED})

    def _cells(self, designation: str) -> dict[str, str]:
        if not self._ledger:
            return {}
        (entry,), units = self.of(designation, "inputs"), self._ledger.units
        cells = {key.removeprefix("input_"): cell for key, cell in entry.items() if key != "designation"}
        return {
            name: f"no {name}" if cell is None else f"{name} = {show(cell, '.7g')} {units.get(name, '')}".rstrip()
            for name, cell in cells.items()
        }

    def joins(self, designation: str) -> Iterator[Table]:
        if self._results.joins:
            rows: list[Row] = []
            for name in self._results.joins:
                rows += [_counterpart(name, pair) for pair in self.of(designation, f"join_{name}") or [{}]]
            yield Table("counterparts", "Counterparts", rows, formats={_SEPARATION: ".3f"})
        if self._results.comparison.study.source == "catalogues":
            yield from self._of_a_clump(designation)

    def _of_a_clump(self, designation: str) -> Iterator[Table]:
        names = ("parents", "molecular_edges", "anchors", "visits")
        (parent,), edges, anchors, visits = (self.of(designation, name) for name in names)
        sharing = self._table("molecular_edges").rows_with("malt90_row", [edge["malt90_row"] for edge in edges])
        records = [_record(edge, parent, sharing) for edge in edges]
        yield Table("molecular_records", "MALT90 records in reach", records, formats={_SEPARATION: ".2f"})
        formats = {"RA": ".6f", "Dec": ".6f", _SEPARATION: ".2f"}
        yield Table("anchors", "AllWISE sources in reach", list(map(_anchor, anchors)), formats=formats)
        yield Table("light_curve", "NEOWISE light curve", _light_curve(parent), formats={"Span (days)": ".1f"})
        yield Table("visits", "NEOWISE visits", list(map(_visit, visits)), formats={"MJD": ".2f", "Variance": ".5f"})


def _counterpart(join: str, pair: Entry) -> Row:
    outcome = "no counterpart" if not pair else "used" if pair["used"] else "rejected: farther, or lost the tie"
    columns = {"Row": "row", "ID": "counterpart", _SEPARATION: "separation_arcsec"}
    return {"Join": join, **{heading: pair.get(name) for heading, name in columns.items()}, "Outcome": outcome}


def _record(edge: Entry, parent: Entry, edges: Sequence[Entry]) -> Row:
    sharing = (other["designation"] for other in edges if other["malt90_row"] == edge["malt90_row"])
    rivals = ", ".join(name for name in sharing if name != parent["designation"])
    rejection = f"rejected: also in reach of {rivals}" if rivals else "rejected: the clump has several records"
    return {
        "Row": edge["malt90_row"],
        "ID": edge["malt90_id"],
        "Name": edge["malt90_name"],
        _SEPARATION: edge["separation_arcsec"],
        "Outcome": "used" if edge["malt90_row"] == parent["malt90_row"] else rejection,
    }


def _anchor(source: Entry) -> Row:
    return {
        "Row": source["allwise_row"],
        "ID": source["allwise_id"],
        "RA": source["ra"],
        "Dec": source["dec"],
        _SEPARATION: source["separation_arcsec"],
        "Outcome": "the anchor" if source["chosen"] else "rejected: farther, or lost the tie",
    }


def _light_curve(parent: Entry) -> list[Row]:
    counts = {
        "Rows near the anchor": parent["neowise_rows"],
        "Retained": parent["neowise_retained"],
        "Supported visits": parent["supported_visits"],
        "Span (days)": parent["span_days"],
    }
    return [counts] if parent["neowise_rows"] else []


def _visit(visit: Entry) -> Row:
    return {
        name.upper() if name == "mjd" else name.capitalize(): visit[name] for name in visit if name != "designation"
    }
