"""The attempt's Parquet tables, held to their layout in the artifacts spec (R1)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..audit import Audit
from ..findings import Code
from ..site import Site

Columns = Mapping[str, NDArray[Any]]


class SavedTable:
    """A table with the right columns and types. A null number reads as NaN, and no NaN can be stored."""

    def __init__(
        self,
        audit: Audit,
        path: str,
        runs: Mapping[str, Sequence[str]] | None = None,
        layout: dict[str, str] | None = None,
    ) -> None:
        """`runs` gives the names for which a placeholder such as `<method>` stands. A `layout` replaces the spec's."""
        self.audit, self.path = audit, path
        self.layout = _expand(layout or audit.study.artifacts["tables"][path], runs or {})
        file = audit.folder.open(path)
        with audit.folder.decoding(path):
            self.file = pq.ParquetFile(file, pre_buffer=False)
            self.rows: int = self.file.metadata.num_rows
            self._require_layout()

    def _require_layout(self) -> None:
        site, metadata = self.audit.at(Code.FILE_MALFORMED, self.path), self.file.metadata
        found = [f"{field.name}: {field.type}" for field in self.file.schema_arrow]
        expected = [f"{name}: {kind.rstrip('?')}" for name, kind in self.layout.items()]
        for saved, wanted in zip([*found, None], [*expected, None], strict=False):
            if saved != wanted:
                raise site.halt("the columns are not those of the artifacts spec", saved, wanted)
        version = (metadata.metadata or {}).get(b"format_version", b"").decode()
        if version != str(self.audit.study.artifacts["version"]):
            raise site.halt("format_version differs", version, self.audit.study.artifacts["version"])
        groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        columns = range(metadata.num_columns)  # they are read one at a time
        largest = max(sum(group.column(column).total_uncompressed_size for group in groups) for column in columns)
        self.audit.folder.limit_unpacked(self.path, max(largest, self.rows * np.dtype(float).itemsize))

    def __getitem__(self, name: str) -> NDArray[Any]:
        with self.audit.folder.decoding(self.path):
            column = self.file.read([name], use_threads=False).column(name)
            values: NDArray[Any] = column.to_numpy()
            if len(values) != self.rows:
                raise ValueError(f"{name} does not have the stated number of rows")
            if column.null_count and not self.layout[name].endswith("?"):
                raise ValueError(f"{name} holds a null")
            if values.dtype.kind == "f" and np.count_nonzero(~np.isfinite(values)) != column.null_count:
                raise ValueError(f"{name} holds NaN or an infinity")
        return values

    def stack(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Columns side by side, as rows by names."""
        stacked = np.empty((self.rows, len(names)), order="F")
        for index, name in enumerate(names):
            stacked[:, index] = self[name]
        return stacked

    def has_rows(self, code: Code, designations: NDArray[Any], clause: str | None = None) -> bool:
        """Whether the table's rows are these, in this order."""
        return self.audit.at(code, self.path, clause=clause).same_rows(self["designation"], designations)

    def compare(
        self,
        site: Site,
        designations: NDArray[Any],
        expected: Columns,
        tolerances: Mapping[str, float] | None = None,
        *,
        relative: bool = False,
    ) -> bool:
        """Compare columns of a table whose rows are known to be right: exactly, unless a tolerance is given."""
        limits = tolerances or {}
        agreements = [
            site.agree(name, self[name], values, limits.get(name), names=designations, nullable=True, relative=relative)
            for name, values in expected.items()
        ]
        return all(agreements)


def _expand(layout: dict[str, str], runs: Mapping[str, Sequence[str]]) -> dict[str, str]:
    columns = {}
    for template, kind in layout.items():
        placeholder = next((key for key in runs if key in template), None)
        for name in [template.replace(placeholder, item) for item in runs[placeholder]] if placeholder else [template]:
            columns[name] = kind
    return columns
