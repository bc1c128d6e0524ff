"""A cohort from a user's single table, in format 1 (T1 to T5)."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import InputError
from ..reading.cells import Cells, Floats, Texts, is_null, refuse_repeats
from ..reading.files import InputTable, gather
from ..spec.columns import CatalogueColumns, Column
from ..spec.protocol import Table, TableLabel
from ..spec.study import Study
from ..spec.values import label_key
from .cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, Labels, tabulate, transformed
from .sky import LIMITS, complete_positions
from .splits import Link, make_splits


def from_table(parts: list[Path], table: Table, study: Study) -> Cohort:
    protocol = study.protocol
    named = [table.id, table.label.column, *table.coordinates.values(), *table.groups, *table.forbidden]
    layout = CatalogueColumns(dict.fromkeys(named + study.features, Column()))
    columns = gather(InputTable(parts, layout, study.columns).blocks(), lambda block: _convert(block, table, study))
    if not len(columns["id"]):
        raise InputError("T1", "the table has no row")
    refuse_repeats(pa.array(columns["id"], pa.string()), "T1", "ID")
    order = np.argsort(columns["id"], kind="stable")
    columns = {name: columns.pop(name)[order] for name in list(columns)}
    positions = complete_positions({axis: columns[axis] for axis in table.coordinates}, protocol.sky)
    rules = [feature for view in protocol.views for feature in view.features]
    features, reasons = tabulate([transformed(columns[f"feature {r.name}"], r.rule) for r in rules], protocol.reasons)
    splits = make_splits(positions["glon"], (_link(columns[f"group {name}"]) for name in table.groups), study.strips)
    return Cohort(
        columns["id"], positions, np.ones(len(order), dtype=bool), splits, features, reasons, columns["label"]
    )


def _convert(block: Cells, table: Table, study: Study) -> dict[str, NDArray[Any]]:
    coordinates = {name: block.angles(column, LIMITS[name]) for name, column in table.coordinates.items()}
    nulls = {"id": is_null(block.text(table.id))} | {name: np.isnan(values) for name, values in coordinates.items()}
    requested = ~np.all(list(nulls.values()), axis=0)
    for name in ("id", "glon") if table.longitude is not None else ("id", "ra", "dec"):
        block.refuse(requested & nulls[name], "T1", f"the {name} is null")
    cells = block.where(requested)
    return (
        {"id": cells.texts(table.id), "label": _labels(cells.text(table.label.column), table.label)}
        | {name: values[requested] for name, values in coordinates.items()}
        | {f"feature {name}": _feature(cells.numbers(name), table) for name in study.features}
        | {f"group {name}": cells.texts(name) for name in table.groups}
    )


def _feature(values: Floats, table: Table) -> Floats:
    return np.where(np.isin(values, table.missing_values), np.nan, values)


def _labels(text: pa.Array, rule: TableLabel) -> Labels:
    meanings = dict.fromkeys(map(label_key, rule.positive), POSITIVE)
    meanings |= dict.fromkeys(map(label_key, rule.negative), NEGATIVE)
    encoded = text.fill_null("").dictionary_encode()  # the empty text is a null token, so it has no meaning
    distinct = [meanings.get(label_key(cell), UNKNOWN) for cell in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(distinct, dtype=np.int8)[encoded.indices.to_numpy()])


def _link(values: Texts) -> Link:
    text = pa.array(values, pa.string())
    return np.flatnonzero(~is_null(text)), text.drop_null().dictionary_encode().indices.to_numpy()
