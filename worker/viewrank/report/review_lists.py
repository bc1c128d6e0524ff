"""Each method's selections from all requested rows, as CSV and as VOTable for TOPCAT and Aladin."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import escape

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
_ROWS = "<TABLEDATA />"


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
    root = Element("VOTABLE", version="1.4", xmlns="http://www.ivoa.net/xml/VOTable/v1.3")
    resource = SubElement(root, "RESOURCE")
    SubElement(resource, "COOSYS", ID="icrs", system="ICRS")
    table = SubElement(resource, "TABLE", name=name)
    SubElement(table, "DESCRIPTION").text = printable(description)
    table.extend(map(_field, columns))
    SubElement(SubElement(table, "DATA"), "TABLEDATA")
    # Joined as text, the cells take a tenth of the time that they would as elements.
    cells = zip(*map(_cells, columns.values()), strict=True)
    rows = "".join(f"<TR><TD>{'</TD><TD>'.join(row)}</TD></TR>\n" for row in cells)
    document = tostring(root, "unicode").replace(_ROWS, f"<TABLEDATA>\n{rows}</TABLEDATA>")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'.encode()


def _field(name: str) -> Element:
    field = FIELDS[name]
    optional = {
        "unit": field.unit,
        "arraysize": "*" if field.datatype.lower().endswith("char") else None,
        "ref": "icrs" if field.ucd.startswith("pos.eq") else None,
    }
    attributes = {key: value for key, value in optional.items() if value}
    element = Element("FIELD", attributes, name=name, datatype=field.datatype, ucd=field.ucd)
    SubElement(element, "DESCRIPTION").text = field.description
    return element


def _cells(values: Sequence[Any]) -> list[str]:
    """XML cannot hold control characters at all, so they are spelt out."""
    if values and isinstance(values[0], str):
        spelt = {text: escape(text if text.isprintable() else printable(text)) for text in set(values)}
        return [spelt[text] for text in values]
    return ["" if value is None else repr(value) for value in values]
