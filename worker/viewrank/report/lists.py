"""Each method's selections from all requested rows, as CSV and as VOTable for TOPCAT and Aladin."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from viewrank.errors import printable
from viewrank.report.results import LABELS, PHYSICAL_STATUS, Results, plain_values, ranks_in_tile
from viewrank.report.standing import Standing
from viewrank.report.table import csv_bytes


class Field(NamedTuple):
    datatype: str
    ucd: str
    description: str
    unit: str | None = None

    @property
    def is_text(self) -> bool:
        return self.datatype.lower().endswith("char")


FIELDS = {
    "designation": Field("unicodeChar", "meta.id;meta.main", "The row's ID"),
    "glon": Field("double", "pos.galactic.lon", "Galactic longitude", "deg"),
    "glat": Field("double", "pos.galactic.lat", "Galactic latitude", "deg"),
    "ra": Field("double", "pos.eq.ra;meta.main", "Right ascension", "deg"),
    "dec": Field("double", "pos.eq.dec;meta.main", "Declination", "deg"),
    "tile": Field("int", "meta.id", "Longitude tile"),
    "fold": Field("int", "meta.id", "The fold that held the row out"),
    "rank_in_tile": Field("int", "meta.number", "1 is the tile's highest score"),
    "score": Field("double", "stat.value", "Orders rows within a tile; not a probability"),
    "label": Field("char", "meta.code.class", "positive, negative or unknown; an unknown is not a negative"),
    "physical_status": Field("char", "meta.note", "Always unknown: a rank is no physical classification"),
    "standing": Field("char", "meta.note", "Whether the attempt is simulated, verified and the frozen study"),
}
ReviewList = dict[str, list[Any]]


def review_lists(results: Results, standing: Standing) -> Iterator[tuple[str, bytes]]:
    for method in (load.name for load in results.loads):
        columns = _selected(method, results, standing.stamp)
        title = f"{standing.stamp}. Rows that {method} selects in {results.protocol.name}, attempt {standing.id}."
        yield f"review_lists/{method}.csv", csv_bytes(list(columns), zip(*columns.values(), strict=True))
        yield f"review_lists/{method}.vot", _votable(method, title, columns)


def _selected(method: str, results: Results, stamp: str) -> ReviewList:
    sources, scores, tile = results.sources, results.sources[f"score_{method}"], results.sources["tile"]
    reviewed = sources[f"review_all_{method}"]
    ranks = ranks_in_tile(scores, tile, reviewed)  # the selected rows are the first of their tile
    rows = np.flatnonzero(reviewed)
    rows = rows[np.lexsort((ranks[rows], tile[rows]))]
    sky = {axis: results.positions[axis] for axis in ("glon", "glat", "ra", "dec")}
    numbers = {axis: values for axis, values in sky.items() if np.isfinite(values).any()}
    numbers |= {"tile": tile, "fold": sources["fold"], "rank_in_tile": ranks, "score": scores}
    return {
        "designation": [results.ids[row] for row in rows],
        **{name: plain_values(values[rows]) for name, values in numbers.items()},
        "label": [LABELS[label] for label in sources["label"][rows].tolist()],
        "physical_status": [PHYSICAL_STATUS] * len(rows),
        "standing": [stamp] * len(rows),
    }


def _votable(name: str, description: str, columns: ReviewList) -> bytes:
    from astropy.io.votable import tree

    document, resource = tree.VOTableFile(version="1.4"), tree.Resource()
    table = tree.TableElement(document, name=name)
    table.description = printable(description)
    document.resources.append(resource)
    resource.coordinate_systems.append(tree.CooSys(ID="icrs", system="ICRS"))
    resource.tables.append(table)
    for column in columns:
        own = FIELDS[column]
        size, frame = "*" if own.is_text else None, "icrs" if own.ucd.startswith("pos.eq") else None
        field = tree.Field(
            document, name=column, datatype=own.datatype, arraysize=size, ucd=own.ucd, unit=own.unit, ref=frame
        )
        field.description = own.description
        table.fields.append(field)
    table.create_arrays(len(columns["designation"]))
    for column, values in columns.items():
        # XML cannot hold control characters at all, so they are spelt out.
        table.array[column] = list(map(printable, values)) if FIELDS[column].is_text else np.array(values, float)
    document.to_xml(written := io.BytesIO())
    return written.getvalue()
