"""The requested rows of a user's table, and where they are (L1, T2, J1)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...errors import InputError
from ...reading.cells import Cells, Floats, Ints, Texts, is_null, refuse_repeats
from ...reading.files import InputTable, gather
from ...spec.own_keys import OwnTable
from ..sky import LIMITS


@dataclass(frozen=True)
class Parents:
    """In order of designation."""

    designations: Texts
    rows: Ints  # their numbers in the table
    coordinates: Mapping[str, Floats]  # those that the spec names, as they were read

    def __len__(self) -> int:
        return len(self.rows)


def required_coordinates(table: OwnTable) -> tuple[str, ...]:
    return ("glon",) if table.longitude is not None else ("ra", "dec")


def read_parents(file: InputTable, table: OwnTable) -> Parents:
    def convert(cells: Cells) -> dict[str, NDArray[Any]]:
        ids = cells.keys(table.id)
        coordinates: dict[str, Floats] = {
            axis: cells.angles(column, LIMITS[axis]) for axis, column in table.coordinates.items()
        }
        nulls = {"id": is_null(ids)} | {axis: np.isnan(angles) for axis, angles in coordinates.items()}
        requested = ~np.all(list(nulls.values()), axis=0)
        for name in ("id", *required_coordinates(table)):
            cells.refuse(requested & nulls[name], "L1", f"the {name} is null")
        columns = {"id": ids.to_numpy(zero_copy_only=False), "row": cells.rows, **coordinates}
        return {name: values[requested] for name, values in columns.items()}

    columns = gather(file.blocks([table.id, *table.coordinates.values()]), convert)
    ids = pa.array(columns["id"], pa.large_string())
    if not len(ids):
        raise InputError("L1", "the table has no row")
    refuse_repeats(ids, "L1", "ID")
    order = pc.sort_indices(ids).to_numpy()  # UTF-8 sorts as its code points do
    columns = {name: values[order] for name, values in columns.items()}
    return Parents(columns.pop("id"), columns.pop("row"), columns)
