"""From tables and specs in memory to files, since only files can be registered and checked."""

import copy
import os
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as parquet
import tomli_w

from viewrank.cohort.inputs import TABLE
from viewrank.errors import InputError
from viewrank.io.files import FolderTaken, hashes_in, json_bytes, sha256_of, whole_folder, write_bytes
from viewrank.spec.loading import USER_SPEC, Document

PathLike = str | os.PathLike[str]
Tabular = Any  # a pandas, Astropy, Polars or Arrow table


@dataclass(frozen=True)
class Staged:
    data: Path
    spec: Path | None

    def words(self, out: Path) -> list[str]:
        return [f"--out={out}", *([f"--spec={self.spec}"] if self.spec else []), "--", str(self.data)]

    def document(self) -> Document:
        assert self.spec
        return read_spec(self.spec)


@dataclass(frozen=True)
class Given:
    """What the caller gave: DATA as a path, or else its catalogues by name; and a spec as a path or a dict."""

    data: Path | None
    spec: Path | Document | None
    catalogues: Mapping[str, Path | Tabular] = field(default_factory=dict)

    @classmethod
    def of(cls, data: PathLike | Tabular | Mapping[str, Any], spec: PathLike | Mapping[str, Any] | None) -> Given:
        own = copy.deepcopy(dict(spec)) if isinstance(spec, Mapping) else Path(spec).absolute() if spec else None
        if isinstance(data, str | os.PathLike):
            if not os.fspath(data):
                raise InputError("the data's path is empty. Give a folder, a file or a table.")
            return cls(Path(data).absolute(), own)
        if not own:
            raise InputError("a table needs a spec, to say which columns are its label and its views.")
        named = data if isinstance(data, Mapping) else {TABLE: data}
        paths = {name: Path(given).absolute() for name, given in named.items() if isinstance(given, str | os.PathLike)}
        return cls(None, own, {**named, **paths})

    def stage(self, out: Path) -> Staged:
        """Paths are used as they are. Anything else is saved under `out/inputs`, by the hash of its content."""
        if self.data:
            return Staged(self.data, saved_spec(self.spec, out) if isinstance(self.spec, dict) else self.spec)
        assert self.spec
        document = read_spec(self.spec)
        sections = {TABLE: document.get(TABLE, {}), **document.get("join", {})}
        if odd := self.catalogues.keys() ^ sections.keys():
            raise InputError(
                f"the data and the spec disagree about `{min(odd)}`. Give a dict with a table or a path for each of: "
                f"{', '.join(sections)}."
            )
        for name, section in sections.items():
            section["file"] = file_name(name, self.catalogues[name])
            if not isinstance(self.catalogues[name], Path):
                section.pop("table_name", None)
        return Staged(saved_catalogues(self.catalogues, out), saved_spec(document, out))


def read_spec(spec: Path | Document) -> Document:
    try:
        return copy.deepcopy(spec) if isinstance(spec, dict) else tomllib.loads(spec.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{spec}: {error}") from None


def saved_spec(document: Document, out: Path) -> Path:
    try:
        text = tomli_w.dumps(document).encode()
    except (TypeError, AttributeError) as error:
        raise InputError(f"a spec holds only text, numbers, Booleans, lists and dicts: {error}") from None
    path = out / "inputs" / f"spec-{sha256_of(text)[:16]}" / USER_SPEC
    write_bytes(path, text)
    return path


def file_name(name: str, given: Path | Tabular) -> str:
    return f"{name}.{given.name}" if isinstance(given, Path) else f"{name}.parquet"


def saved_catalogues(catalogues: Mapping[str, Path | Tabular], out: Path, *, fresh: bool = False) -> Path:
    """A DATA folder, shared with equal ones unless `fresh`. A catalogue in a file may be huge, so it gets a link."""
    (inputs := out / "inputs").mkdir(parents=True, exist_ok=True)
    links = {file_name(name, given): given for name, given in catalogues.items() if isinstance(given, Path)}
    with TemporaryDirectory(prefix=".", dir=inputs) as scratch:
        for name, given in catalogues.items():
            if not isinstance(given, Path):
                write_table(given, Path(scratch, file_name(name, given)))
        digest = sha256_of(json_bytes([hashes_in(Path(scratch)), {name: ascii(path) for name, path in links.items()}]))
        folder = inputs / f"tables-{os.urandom(8).hex() if fresh else digest[:16]}"
        with suppress(FolderTaken), whole_folder(folder) as unfinished:
            for path in Path(scratch).iterdir():
                path.rename(unfinished / path.name)
            for name, target in links.items():
                (unfinished / name).symlink_to(target)
    return folder


def write_table(table: Tabular, path: Path) -> None:
    """Astropy writes its own tables, so that their units and masks are kept."""
    if is_a(table, "astropy.table", "Table"):
        table.write(path, format="parquet")
    else:
        parquet.write_table(as_arrow(table), path, use_dictionary=False)


def as_arrow(table: Tabular) -> pa.Table:
    try:
        if is_a(table, "pandas", "DataFrame"):
            named = any(table.index.names) and not set(table.index.names) & set(table.columns)
            return pa.Table.from_pandas(table, preserve_index=named, nthreads=1).replace_schema_metadata()
        return pa.table(table)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"this {type(table).__name__} cannot be saved as a table ({error}). Give a pandas, Astropy, Polars or "
            "Arrow table with one kind of value in each column."
        ) from None


def is_a(value: object, module: str, kind: str) -> bool:
    """Whoever has such a value has imported its library, so this need not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))
