"""Each method's two lists of objects, as CSV and as VOTable for TOPCAT and Aladin (V13).

The review list is what the method selects from all rows. The follow-up list holds only objects with no label.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viewrank.arrays import Floats, Ints, count
from viewrank.errors import printable
from viewrank.io.raw import with_tabledata
from viewrank.report.evidence import JoinPairs, views_present
from viewrank.report.results import LABELS, PHYSICAL_STATUS, Results, plain_values
from viewrank.report.table import Table, csv_bytes
from viewrank.spec.protocol import exact
from viewrank.study.cohort import UNKNOWN
from viewrank.study.metrics import percentile_among

LEAST_FOLLOW_UP, _ON_THE_PAGE = 100, 10
Listing = dict[str, list[Any]]


class Field(NamedTuple):
    datatype: str
    ucd: str
    description: str
    unit: str | None = None

    @property
    def is_text(self) -> bool:
        return self.datatype.lower().endswith("char")


FIELDS = {
    "designation": Field("unicodeChar", "meta.id;meta.main", "The object's ID"),
    "glon": Field("double", "pos.galactic.lon", "Galactic longitude", "deg"),
    "glat": Field("double", "pos.galactic.lat", "Galactic latitude", "deg"),
    "ra": Field("double", "pos.eq.ra;meta.main", "Right ascension", "deg"),
    "dec": Field("double", "pos.eq.dec;meta.main", "Declination", "deg"),
    "tile": Field("long", "meta.id", "The block of sky"),
    "fold": Field("int", "meta.id", "The fold that held the object out"),
    "rank": Field("int", "meta.number", "1 is the first to observe"),
    "rank_in_tile": Field("int", "meta.number", "1 is the tile's highest score"),
    "rank_in_fold": Field("int", "meta.number", "1 is the fold's highest score"),
    "percentile": Field("double", "stat.rank", "Of the score, among all scored objects of the same fold"),
    "score": Field("double", "stat.value", "Not a probability, and on another scale in each fold"),
    "label": Field("char", "meta.code.class", "positive, negative or unknown; an unknown is not a negative"),
    "views": Field("char", "meta.note", "The views in which the object has some feature"),
    "counterpart": Field("unicodeChar", "meta.id.cross", "The counterpart's ID, or else its row in its catalogue"),
    "separation": Field("double", "pos.angDistance", "From the counterpart", "arcsec"),
    "physical_status": Field("char", "meta.note", "Always unknown: a rank is no physical classification"),
    "standing": Field("char", "meta.note", "Whether the result is simulated and verified, and its verdict"),
}


@dataclass(frozen=True)
class FollowUp:
    method: str
    columns: Listing
    lacking: dict[str, tuple[int, float]]  # by view: the rows without it, and the share of all unlabelled

    def __len__(self) -> int:
        return len(self.columns["designation"])

    @property
    def caution(self) -> str:
        gaps = "; ".join(
            f"{rows:,} of {len(self):,} lack `{view}`, as do {share:.1%} of all unlabelled objects"
            for view, (rows, share) in self.lacking.items()
        )
        return gaps and f"Most of this list lacks a view: {gaps}. A gap alone can raise an object's rank."

    def first_rows(self) -> Table:
        sky = {"RA": "ra", "Dec": "dec"} if "ra" in self.columns else {"GLON": "glon", "GLAT": "glat"}
        shown = {"Rank": "rank", "Object": "designation", **sky, "Percentile": "percentile", "Views": "views"}
        rows = [
            {heading: self.columns[name][row] for heading, name in shown.items() if name in self.columns}
            for row in range(min(len(self), _ON_THE_PAGE))
        ]
        return Table(
            f"follow_up_{self.method}", self.method, rows, formats=dict.fromkeys(sky, ".5f") | {"Percentile": ".2f"}
        )


def follow_ups(results: Results, joins: Sequence[JoinPairs]) -> Iterator[FollowUp]:
    sources, present = results.sources, views_present(results)
    unlabelled = np.flatnonzero((sources["label"] == UNKNOWN) & results.scored)
    length = max(LEAST_FOLLOW_UP, ceil(exact(results.protocol.review.fraction) * len(unlabelled)))
    for method in (load.name for load in results.loads):
        scores = sources[f"score_{method}"]
        percentile = percentiles(scores, sources["fold"])
        rows = unlabelled[np.lexsort((results.hash_rank[unlabelled], -percentile[unlabelled]))][:length]
        columns = _placed(results, rows, {"percentile": percentile, "score": scores})
        columns["views"] = [" ".join(view for view, has in present.items() if has[row]) for row in rows]
        for join in joins:
            columns |= _counterparts(join, columns["designation"])
        lacking = {
            view: (count(~has[rows]), count(~has[unlabelled]) / len(unlabelled))
            for view, has in present.items()
            if 2 * count(~has[rows]) > len(rows)
        }
        yield FollowUp(method, {"rank": list(range(1, len(rows) + 1))} | columns, lacking)


def percentiles(scores: Floats, fold: Ints) -> Floats:
    """Within each fold, since the scores of different folds come from different models. Equal scores count half.

    >>> percentiles(np.array([1.0, 5.0, 5.0, 9.0, -3.0, np.nan]), np.array([0, 0, 0, 0, 1, 2])).tolist()
    [12.5, 50.0, 50.0, 87.5, 50.0, nan]
    """
    shares = np.full(len(scores), np.nan)
    for number in np.unique(fold):
        rows = np.flatnonzero((fold == number) & np.isfinite(scores))
        shares[rows] = percentile_among(scores[rows], np.sort(scores[rows]))
    return shares


def list_files(results: Results, follow_up: FollowUp, stamp: str) -> Iterator[tuple[str, bytes]]:
    method, study = follow_up.method, f"{results.protocol.name}, attempt {results.folder.name}"
    lists = {
        "review_lists": (_selected(method, results), f"The objects that {method} selects in {study}."),
        "follow_up": (follow_up.columns, f"Unlabelled objects as {method} ranks them in {study}. {follow_up.caution}"),
    }
    for folder, (own, title) in lists.items():
        rows = len(own["designation"])
        columns = own | {"physical_status": [PHYSICAL_STATUS] * rows, "standing": [stamp] * rows}
        yield f"{folder}/{method}.csv", csv_bytes(list(columns), zip(*columns.values(), strict=True))
        yield f"{folder}/{method}.vot", _votable(method, f"{stamp}. {title}", columns)


def _selected(method: str, results: Results) -> Listing:
    sources, reviewed = results.sources, results.sources[f"review_all_{method}"]
    ranks = results.ranks(method, reviewed)  # the selected rows are the first of their pool
    rows = np.flatnonzero(reviewed)
    rows = rows[np.lexsort((ranks[rows], results.pool[rows]))]
    columns = _placed(results, rows, {f"rank_in_{results.pool_name}": ranks, "score": sources[f"score_{method}"]})
    return columns | {"label": [LABELS[label] for label in sources["label"][rows].tolist()]}


def _placed(results: Results, rows: Ints, numbers: dict[str, NDArray[Any]]) -> Listing:
    numbers = results.sky | {name: results.sources[name] for name in ("tile", "fold")} | numbers
    return {"designation": [results.ids[row] for row in rows]} | {
        name: plain_values(values[rows]) for name, values in numbers.items()
    }


def _counterparts(join: JoinPairs, ids: Sequence[str]) -> Listing:
    pairs = [join.used_by.get(name) for name in ids]
    columns: Listing = {f"counterpart_{join.name}": ["" if pair is None else join.named(pair) for pair in pairs]}
    if join.radius_arcsec:
        columns[f"separation_{join.name}"] = [None if pair is None else float(join.separation[pair]) for pair in pairs]
    return columns


def _votable(name: str, description: str, columns: Listing) -> bytes:
    from astropy.io.votable import tree

    document, resource = tree.VOTableFile(version="1.4"), tree.Resource()
    table = tree.TableElement(document, name=name)
    table.description = printable(description)
    document.resources.append(resource)
    resource.coordinate_systems.append(tree.CooSys(ID="icrs", system="ICRS"))
    resource.tables.append(table)
    fields = {column: FIELDS.get(column) or FIELDS[column.partition("_")[0]] for column in columns}
    for column, own in fields.items():
        size, frame = "*" if own.is_text else None, "icrs" if own.ucd.startswith("pos.eq") else None
        field = tree.Field(
            document, name=column, datatype=own.datatype, arraysize=size, ucd=own.ucd, unit=own.unit, ref=frame
        )
        field.description = own.description
        table.fields.append(field)
    document.to_xml(header := io.BytesIO())
    cells = zip(*(_cells(columns[column], own) for column, own in fields.items()), strict=True)
    return with_tabledata(header.getvalue(), cells)


def _cells(values: Sequence[Any], field: Field) -> list[str]:
    """XML cannot hold control characters at all, so they are spelt out."""
    if field.is_text:
        spelt = {text: escape(text if text.isprintable() else printable(text)) for text in set(values)}
        return [spelt[text] for text in values]
    return ["" if value is None else repr(value) for value in values]
