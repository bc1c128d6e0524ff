"""A user's own table as a source (T1 to T5)."""

import numpy as np
import pyarrow as pa

from viewrank.arrays import Codes, Floats
from viewrank.cohort.inputs import TABLE, Inputs
from viewrank.cohort.sky import rotate
from viewrank.cohort.source import Measurements, identified_rows, order_of_ids, refuse_repeats, transformed
from viewrank.errors import InputError
from viewrank.io.cells import Gathered, Rows
from viewrank.io.reader import Catalogue
from viewrank.progress import log
from viewrank.spec import Spec
from viewrank.spec.cohort_plan import table_layout
from viewrank.spec.protocol import Sky
from viewrank.spec.table_study import plain_form
from viewrank.study.cohort import NEGATIVE, POSITIVE, UNKNOWN, Population
from viewrank.study.representation import quartiles
from viewrank.study.splits import Links, make_splits, on_circle


class SingleTable:
    def __init__(self, inputs: Inputs, spec: Spec) -> None:
        assert spec.protocol.table is not None
        self._protocol, self._table = protocol, table = spec.protocol, spec.protocol.table
        self._file = Catalogue(inputs.parts[TABLE], table_layout(table), spec.columns)
        batches = self._requested_rows()
        in_file = Gathered(batches)
        ids = pa.array(in_file.text(table.id), pa.string())
        refuse_repeats(ids, in_file.numbered, self._file, table.id)
        order = order_of_ids(ids)
        rows = Gathered(batches, order)
        sky = _with_galactic({axis: rows.numbers(column) for axis, column in table.coordinates.items()}, protocol.sky)
        splits = make_splits(sky, [_links(rows.text(str(column))) for column in table.groups], protocol)
        self._numbered = rows.numbered
        self.population = Population(ids.take(order).to_pylist(), sky, splits, np.ones(len(ids), bool))

    def measure(self) -> Measurements:
        names, order = self._protocol.feature_names, np.argsort(self._numbered)
        values, wanted = np.empty((len(names), len(order))), self._numbered[order]
        for here, rows in self._file.pick(wanted, names):  # converted as they come, since a wide table's text is large
            values[:, order[here]] = [rows.numbers(name, self._table.missing_values) for name in names]
        features = zip(values, self._protocol.features, strict=True)
        measured = Measurements.of(
            [transformed(own, feature.rule, self._protocol.reasons) for own, feature in features]
        )
        self._refuse_tiny_units(measured.features)
        return measured

    def labels(self) -> Codes:
        label = self._table.label
        assert label.column and label.positive and isinstance(label.negative, tuple)
        cells = self._file.gather(self._numbered, [label.column]).text(label.column)
        meaning = {plain_form(value): POSITIVE for value in label.positive}
        meaning |= {plain_form(value): NEGATIVE for value in label.negative}
        unlisted = sorted(cell for cell in set(cells) if cell is not None and plain_form(cell) not in meaning)
        if unlisted:
            shown = ", ".join(map(repr, unlisted[:8])) + (", ..." if len(unlisted) > 8 else "")
            log.warning(f"`{label.column}` has values that the spec does not list, which count as unknown: {shown}")
        return np.array(
            [UNKNOWN if cell is None else meaning.get(plain_form(cell), UNKNOWN) for cell in cells], np.int8
        )

    def _refuse_tiny_units(self, features: Floats) -> None:
        """The protocol leaves a feature with so little spread unscaled, so it would silently count for nothing."""
        floor = self._protocol.scaling.min_spread
        for name, column in zip(self._protocol.feature_names, features.T, strict=True):
            low, _, high = quartiles(column)
            if 0 < high - low < floor:
                raise InputError(
                    f"{self._file}, column `{name}`: its interquartile range is {high - low:.3g}, under the {floor:g} "
                    'that scaling needs. Give it `transform = "log10"` in the spec, or a smaller unit in the table.'
                )

    def _requested_rows(self) -> list[Rows]:
        table, axes = self._table, self._table.coordinates
        optional = ("glat", "ra", "dec") if table.longitude else ("glat",)
        batches, total, requested = [], 0, 0
        for batch in self._file.stream([table.id, *axes.values(), *map(str, table.groups)]):
            batches.append(identified_rows(batch, table.id, axes, optional)[0])
            total, requested = total + len(batch), requested + len(batches[-1])
        if not requested:
            raise InputError(f"{self._file}: has no rows, so there is nothing to rank.")
        if total > requested:
            log.warning(f"{self._file}: blank rows set aside: {total - requested:,}")
        return batches


def _with_galactic(given: dict[str, Floats], sky: Sky) -> dict[str, Floats]:
    if "glon" not in given:
        glon, glat = rotate(given["ra"], given["dec"], np.array(sky.icrs_to_galactic))
        given = given | {"glon": glon.round(sky.converted_decimals), "glat": glat.round(sky.converted_decimals)}
    return given | {"glon": on_circle(given["glon"])}


def _links(cells: list[str | None]) -> Links:
    keys: dict[str, int] = {}
    linked = {row: keys.setdefault(cell, len(keys)) for row, cell in enumerate(cells) if cell is not None}
    return np.array(list(linked), np.int64), np.array(list(linked.values()), np.int64)
