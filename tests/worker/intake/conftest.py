"""Ways to make DATA folders, and to import them without starting a process."""

import csv
import gzip
import itertools
import shutil

import numpy as np
import pytest

from support import SMALL
from viewrank.data import select
from viewrank.errors import InputError
from viewrank.io.copies import Selection
from viewrank.io.files import hash_files
from viewrank.io.importer import import_files
from viewrank.io.layout import Column, Layout
from viewrank.io.parts import Part, parts_of
from viewrank.io.plain import needing_import
from viewrank.io.reader import Catalogue
from viewrank.spec import load_spec

AXES = ("ra", "dec", "glon", "glat")
COLUMNS = load_spec().columns
TABLE_SPEC = """
[table]
id = "name"
ra = "ra"
dec = "dec"
label = { column = "seen", positive = [true], negative = [false], role = "a test" }
views = { light = ["flux"] }
"""


class Bench:
    """Imports one file at a time. The other catalogues get a header and no rows."""

    def __init__(self, folder):
        self._folders = (folder / f"case{number}" for number in itertools.count())
        (folder / "table.toml").write_text(TABLE_SPEC)
        self.spec, self.table_spec = load_spec(), load_spec(folder / "table.toml")

    def data(self, files):
        data = next(self._folders) / "data"
        for name, content in files.items():
            (data / name).parent.mkdir(parents=True, exist_ok=True)
            (data / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name, layout in self.spec.columns.catalogues.items():
            if not any(given.lower().startswith(name) for given in files):
                (data / f"{name}.csv").write_text(",".join(layout.columns) + "\n")
        return data

    def select(self, files):
        return select(self.data(files), self.table_spec if next(iter(files)).startswith("table") else self.spec)

    def is_plain(self, name, content):
        return not needing_import(self.select({name: content}))

    def imported(self, files):
        selection = self.select(files)
        self.copy = selection.root.with_name("copy")
        return import_files(selection, hash_files(selection.originals()), self.copy)

    def read(self, name, content, **more):
        """The copy's columns, without those that say where each row came from. `file` is then the file's record."""
        self.record = self.imported({name: content, **more})
        self.file = next(file for file in self.record.files if file.path == name)
        with (self.copy / self.file.copy).open(encoding="utf-8", newline="") as lines:
            return {title: cells for title, *cells in zip(*csv.reader(lines), strict=True) if title[0] != "("}

    def refusal(self, name, content, **more):
        with pytest.raises(InputError) as caught:
            self.imported({name: content, **more})
        assert [entry.name for entry in self.copy.parent.iterdir()] == ["data"], "nothing may be left behind"
        return str(caught.value)


class Shelf:
    """Reads one catalogue as a run would: in place if it is plain, and otherwise from an imported copy."""

    def __init__(self, folder):
        self.folder, self._copies = folder, (folder / f".copy{number}" for number in itertools.count())

    def save(self, name, content):
        """Text, bytes, or a function that writes to a path."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def open(self, name, content, columns, *, copy=False, **keys):
        """`columns` maps each name to its kind or axis. `file` is then the first part's record, if it was imported."""
        entry = self.folder / name if content is None else self.save(name, content)
        wanted = {own: Column(unit="deg", axis=use) if use in AXES else Column(use) for own, use in columns.items()}
        layout, parts, self.file = Layout(wanted, "Correct it.", by_user=True, **keys), parts_of(entry), None
        selection = Selection(self.folder, {"t": layout}, COLUMNS, {"t": parts}, {"t": [entry]})
        if copy or needing_import(selection):
            self.record = import_files(selection, hash_files(selection.originals()), folder := next(self._copies))
            self.file = self.record.files[0]
            parts = [
                Part(folder / own.copy, origins=(own.origin(self.folder),), converted=True) for own in self.record.files
            ]
        return Catalogue(parts, layout, COLUMNS)

    def read(self, name, content, columns, missing_values=(), **keys):
        """Each column as a list, with None where it is missing; a vector or a pattern as a list of lists."""
        catalogue, cells = self.open(name, content, columns, **keys), {own: [] for own in columns}
        for rows in catalogue.stream():
            for own, use in columns.items():
                if use in ("text", "key"):
                    cells[own] += (rows.text if use == "text" else rows.keys)(own).to_pylist()
                elif use != "unread":
                    names = [own] if own in rows.file.titles else catalogue.titles(own)
                    values = np.hstack([rows.matrix(name, missing_values) for name in names])
                    values = values[:, 0] if names == [own] and not catalogue.size_of(own) else values
                    cells[own] += np.where(np.isnan(values), None, values).tolist()
        return cells

    def refusal(self, *given, **keys):
        with pytest.raises(InputError) as caught:
            self.read(*given, **keys)
        return str(caught.value)


@pytest.fixture(autouse=True)
def safe_votable_writer(monkeypatch):
    """Astropy's C writer overruns its buffer on rows of certain lengths, which generated tables meet."""
    monkeypatch.setattr("astropy.io.votable.tree._has_c_tabledata_writer", False, raising=False)


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def small_rows():
    """The small case's catalogues as rows of text, the header first."""

    def rows(name):
        with gzip.open(SMALL / "data" / f"{name}.csv.gz", "rt", newline="") as lines:
            return list(csv.reader(lines))

    return rows


@pytest.fixture
def small_with(tmp_path):
    """The small case, with these files in place of the catalogues that they are named after."""

    def data(files, folder="data"):
        (tmp_path / folder).mkdir()
        for source in (SMALL / "data").iterdir():
            if not any(name.startswith(source.name.partition(".")[0]) for name in files):
                shutil.copy(source, tmp_path / folder)
        for name, content in files.items():
            text = content if isinstance(content, str) else "".join(",".join(row) + "\n" for row in content)
            (tmp_path / folder / name).parent.mkdir(exist_ok=True)
            (tmp_path / folder / name).write_text(text)
        return tmp_path / folder

    return data
