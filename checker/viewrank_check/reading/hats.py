"""The partitions of a HATS catalogue that are near a parent, and so are inputs (J6)."""

from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from ..rebuild.sky import ARCSEC_PER_DEGREE, LIMITS, chord, directions
from ..spec.protocol import Sky
from .cells import Cells, Floats
from .entries import partition
from .files import InputTable, gather

MAX_ORDER = 26
FINER_ORDERS = 3
REACH_DEG = 8  # of a finer cell from its centre, in a partition of order 0


def near_parts(join: InputTable, table: InputTable, sky: Sky) -> list[Path]:
    radius = join.layout.radius_arcsec
    matches = [match for part in join.parts if join.entry and (match := partition(part, join.entry))]
    if not matches or radius is None or not join.layout.on_axis("ra"):
        return join.parts
    parents = cKDTree(_icrs_positions(table, sky))
    near = [_is_near(int(match[2]), int(match[4]), parents, radius) for match in matches]
    return [part for part, keep in zip(join.parts, near, strict=True) if keep] or join.parts[:1]


def _is_near(order: int, pixel: int, parents: cKDTree, radius_arcsec: float) -> bool:
    from astropy_healpix import healpix_to_xyz

    if order > MAX_ORDER or pixel >= 12 * 4**order:
        return True
    cells = pixel * 4**FINER_ORDERS + np.arange(4**FINER_ORDERS)
    centres = np.column_stack(healpix_to_xyz(cells, 2 ** (order + FINER_ORDERS), order="nested"))
    reach = radius_arcsec / ARCSEC_PER_DEGREE + REACH_DEG / 2**order
    return bool(np.min(parents.query(centres)[0]) <= chord(reach))


def _icrs_positions(table: InputTable, sky: Sky) -> Floats:
    """The unit vector of each row that has a position by J1."""
    names = {column.axis: name for name, column in table.layout.columns.items() if column.axis}

    def convert(block: Cells) -> dict[str, Floats]:
        named: dict[str, Floats] = {axis: block.angles(name, LIMITS[axis]) for axis, name in names.items()}
        vectors = directions(named, in_icrs=True, sky=sky)
        return {"positions": vectors[~np.isnan(vectors).any(axis=1)]}

    return gather(table.blocks(list(names.values())), convert)["positions"]
