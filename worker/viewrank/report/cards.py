"""Evidence cards: what one row was joined to, what was measured, and where each method ranked it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict

from viewrank.custody.artifacts import read_table
from viewrank.errors import InputError
from viewrank.report.results import (
    LABELS,
    PHYSICAL_STATUS,
    Columns,
    Results,
    load_results,
    plain_values,
    ranks_in_tile,
    reading,
)
from viewrank.report.standing import Standing, standing_of
from viewrank.report.table import MEASURED, Row, Table, in_words, key_of, show
from viewrank.study.cohort import UNKNOWN

MAX_CARDS = 20  # the protocol's limit on the cards that go with a result
CAUTION = "A card is not a physical candidate. Scores order rows within a tile and are not probabilities."
_REASONS = {
    "observed": "observed",
    "absent": "absent: no record, or an empty cell",
    "censored": "censored: not detected, or not positive",
    "failed_quality": "failed quality: rejected by a flag or support rule",
    "ambiguous": "ambiguous: no record is this clump's alone",
    "unrecorded": "unrecorded: saved arrays keep no reason",
}
_SEPARATION = "Separation (arcsec)"
Ledger = list[dict[str, Any]]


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
        tables = (f"{own.title}:\n{own.text()}" if own.rows else f"{own.title}: none" for own in self.tables)
        return "\n\n".join(["\n".join([f"=== {self.designation} ({stamp}) ===", *facts]), *tables])


@dataclass(frozen=True)
class Explanation:
    standing: Standing
    label_role: str
    cards: list[Card]

    def record(self) -> dict[str, object]:
        return self.standing.summary() | {"caution": CAUTION, "cards": [card.record() for card in self.cards]}

    def text(self) -> str:
        opening = f"{self.standing.in_sentences()}\nAttempt {self.standing.id}. Labels: {self.label_role}."
        return "\n\n".join([opening, *(card.text(self.standing.stamp) for card in self.cards), CAUTION])


def explain(ids: Sequence[str], run: str | None, out: Path) -> Explanation:
    standing = standing_of(run, out)
    if not standing.shows_results:
        raise standing.refusal("there is no result to explain")
    results = load_results(standing)
    return Explanation(standing, results.protocol.label_role, cards_for(ids, results))


def cards_for(ids: Sequence[str], results: Results) -> list[Card]:
    if not ids:
        return []
    rows = [_row_of(designation, results) for designation in dict.fromkeys(ids)]
    features = Columns(results.folder, "comparison/features.parquet")
    joins = _Joins(results) if results.comparison.study.source == "catalogues" else None
    return [
        Card(
            results.ids[row],
            _facts(row, results),
            [
                *(joins.tables(results.ids[row]) if joins else []),
                _features(row, features, results),
                _ranks(row, results),
            ],
        )
        for row in rows
    ]


def _row_of(designation: str, results: Results) -> int:
    if designation in results.ids:
        return results.ids.index(designation)
    similar = [name for name in results.ids if designation.strip().lower() in name.lower()]
    hint = f"Did you mean `{similar[0]}`?" if similar else f"Designations look like `{results.ids[0]}`."
    raise InputError(f"`{designation}` is not among the {len(results.ids):,} requested rows of this attempt. {hint}")


def _facts(row: int, results: Results) -> Row:
    sources = results.sources
    fold, group = int(sources["fold"][row]), sources["group"]
    invalid = results.comparison.folds[fold].invalid
    sky = {"GLON": "glon", "GLAT": "glat", "RA": "ra", "Dec": "dec"}
    return {
        "Label": LABELS[sources["label"][row]],
        "Physical status": PHYSICAL_STATUS,
        **{heading: plain_values(results.positions[axis][[row]])[0] for heading, axis in sky.items()},
        "Tile": int(sources["tile"][row]),
        "Fold": fold,
        "Fold state": f"invalid: {in_words(invalid)}" if invalid else "valid",
        "Group": group[row],
        "Rows in group": int(np.count_nonzero(group == group[row])),
    }


def _features(row: int, features: Columns, results: Results) -> Table:
    reasons = {code: _REASONS[name] for name, code in asdict(results.protocol.reasons).items()}
    rows = [
        {
            "Feature": feature.name,
            "View": view.name,
            "Value": plain_values(features[feature.name][[row]])[0],
            "State": reasons[features[f"reason_{feature.name}"][row]],
        }
        for view in results.protocol.views
        for feature in view.features
    ]
    return Table("features", "Features", rows, formats={"Value": MEASURED})


def _ranks(row: int, results: Results) -> Table:
    sources, tile = results.sources, results.sources["tile"]
    in_tile, labelled = tile == tile[row], sources["label"] != UNKNOWN
    rows = []
    for method in (load.name for load in results.loads):
        scores = sources[f"score_{method}"]
        scored = in_tile & np.isfinite(scores)
        rows.append(
            {
                "Method": method,
                "Score": plain_values(scores[[row]])[0],
                "Rank in tile": int(ranks_in_tile(scores, tile, scored)[row]) or None,
                "Of": int(scored.sum()),
                "Reviewed": bool(sources[f"review_all_{method}"][row]),
                "Rank among labelled": int(ranks_in_tile(scores, tile, scored & labelled)[row]) or None,
                "Reviewed among labelled": bool(sources[f"review_{method}"][row]) if labelled[row] else None,
            }
        )
    return Table("ranks", "Ranks", rows, formats={"Score": "+.4f"})


class _Joins:
    """The ledgers of a run on the catalogues (A11)."""

    def __init__(self, results: Results) -> None:
        with reading("the ledgers"):
            names = ("parents", "molecular_edges", "anchors", "visits")
            self._ledgers = {name: read_table(results.folder / f"comparison/ledgers/{name}.parquet") for name in names}

    def tables(self, designation: str) -> Iterator[Table]:
        (parent,), edges, anchors, visits = (self._where(name, "designation", designation) for name in self._ledgers)
        records = [self._record(edge, parent["malt90_row"], designation) for edge in edges]
        yield Table("molecular_records", "MALT90 records in reach", records, formats={_SEPARATION: ".2f"})
        formats = {"RA": ".6f", "Dec": ".6f", _SEPARATION: ".2f"}
        yield Table("anchors", "AllWISE sources in reach", list(map(_anchor, anchors)), formats=formats)
        yield Table("light_curve", "NEOWISE light curve", _light_curve(parent), formats={"Span (days)": ".1f"})
        yield Table("visits", "NEOWISE visits", list(map(_visit, visits)), formats={"MJD": ".2f", "Variance": ".5f"})

    def _where(self, name: str, column: str, value: object) -> Ledger:
        ledger = self._ledgers[name]
        rows = np.flatnonzero(ledger[column].to_numpy() == value)
        return [ledger.slice(row, 1).to_pylist()[0] for row in rows]

    def _record(self, edge: dict[str, Any], own_record: int | None, designation: str) -> Row:
        sharing = self._where("molecular_edges", "malt90_row", edge["malt90_row"])
        rivals = ", ".join(other["designation"] for other in sharing if other["designation"] != designation)
        rejection = f"rejected: also in reach of {rivals}" if rivals else "rejected: the clump has several records"
        return {
            "Row": edge["malt90_row"],
            "ID": edge["malt90_id"],
            "Name": edge["malt90_name"],
            _SEPARATION: edge["separation_arcsec"],
            "Outcome": "used" if edge["malt90_row"] == own_record else rejection,
        }


def _anchor(source: dict[str, Any]) -> Row:
    return {
        "Row": source["allwise_row"],
        "ID": source["allwise_id"],
        "RA": source["ra"],
        "Dec": source["dec"],
        _SEPARATION: source["separation_arcsec"],
        "Outcome": "the anchor" if source["chosen"] else "rejected: farther, or lost the tie",
    }


def _light_curve(parent: dict[str, Any]) -> list[Row]:
    counts = {
        "Rows near the anchor": parent["neowise_rows"],
        "Retained": parent["neowise_retained"],
        "Supported visits": parent["supported_visits"],
        "Span (days)": parent["span_days"],
    }
    return [counts] if parent["neowise_rows"] else []


def _visit(visit: dict[str, Any]) -> Row:
    return {
        name.upper() if name == "mjd" else name.capitalize(): visit[name] for name in visit if name != "designation"
    }
