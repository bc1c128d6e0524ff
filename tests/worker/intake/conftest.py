"""Ways to make DATA folders, and to import them without starting a process."""

import csv
import gzip
import itertools
import shutil

import pytest

from support import SMALL
from viewrank.data import select
from viewrank.errors import InputError
from viewrank.io.files import hash_files
from viewrank.io.importer import import_files
from viewrank.io.plain import needing_import
from viewrank.spec import load_spec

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
