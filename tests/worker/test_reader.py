import csv
import gzip
import io

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthetic import SPEC, write_survey
from viewrank.cohort.inputs import find_inputs
from viewrank.errors import InputError
from viewrank.io import reader
from viewrank.io.cells import Gathered
from viewrank.io.layout import Column, Layout
from viewrank.io.parts import Part

LAYOUT = Layout({"name": Column("text"), "x": Column(aliases=("ex",))}, "Get them.")


def read(*paths):
    rows = Gathered(list(reader.Catalogue(list(map(Part, paths)), LAYOUT, SPEC.columns).stream()))
    return list(zip(rows.numbered.tolist(), rows.text("name"), rows.numbers("x").tolist(), strict=True))


def saved(folder, content, name="t.csv"):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        b"name,x\na,1\nb,2\n",
        b"name,x\na,1\nb,2",
        b'\xef\xbb\xbf"NAME", Ex \r\n"a", 1.0 \r\n\r\n b ,+2e0\r\n',
        b'other,x,other,name,\n\xff,1,5" disc,a,\n"two\nlines",2,,b,\n',
    ],
)
def test_plain_csv_in_its_usual_dresses(tmp_path, content):
    assert read(saved(tmp_path, content)) == [(1, "a", 1), (2, "b", 2)]


def test_rows_are_numbered_through_parts_of_any_plain_format(tmp_path):
    parquet.write_table(pa.table({"X": pa.array([3], pa.int16()), "name": [7]}), tmp_path / "c.parquet")
    parts = (
        saved(tmp_path, b"name,x\na,1\n"),
        saved(tmp_path, gzip.compress(b"x,name"), "b.CSV.GZ"),
        tmp_path / "c.parquet",
    )
    assert read(*parts) == [(1, "a", 1), (2, "7", 3)]


@given(cells=st.lists(st.text('ab",\n', max_size=6), max_size=20), block=st.integers(1, 40))
def test_a_block_never_ends_inside_a_quoted_cell(tmp_path_factory, cells, block):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("name", "x"), *((f"<{cell}>", 1) for cell in cells)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK_BYTES", block)
        found = read(saved(tmp_path_factory.mktemp("quoted"), text.getvalue().encode()))
    assert [name for _, name, _ in found] == [f"<{cell}>" for cell in cells]


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("t.csv", b"", "the file is empty"),
        ("t.csv", b"a,b\n", "missing columns `name`, `x` or `ex`. Get them."),
        ("t.csv", b"name,x,x\n", "more than one column is named `x`"),
        ("t.csv", b"name,x\na,1\nb", "line 3: 1 cells, but the header has 2. The file seems to be cut off"),
        ("t.csv", b"name,x\na,1,5\nb,2\n", "line 2: 3 cells"),
        ("t.csv", b'x,name\n1,"a\n2,b\n', "never ends"),
        ("t.csv", b'name,ex\na,1\nb,"2,5"\n', "data row 2, column `ex`: '2,5' is not a number"),
        ("t.csv", b"name,x\n\xe9,1\n", "column `name`: it does not hold UTF-8"),
        ("t.csv.gz", gzip.compress(b"name,x\n" + b"a,1\n" * 99_999)[:-30], "cannot be read"),
        ("t.csv.gz", b"name,x\n", "cannot be read"),
        ("t.parquet", b"name,x\n", "cannot be read"),
    ],
    ids=range(11),
)
def test_refusals(tmp_path, name, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(saved(tmp_path, content, name))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda data: (data / "neowise.csv").unlink(), r"has no neowise\.\*"),
        (lambda data: (data / "HIGAL.parquet").touch(), "could each be higal"),
        (lambda data: ((data / "malt90.csv").unlink(), (data / "malt90").mkdir()), "the folder is empty"),
    ],
)
def test_a_data_folder_must_have_one_of_each(tmp_path, change, complaint):
    change(write_survey(tmp_path))
    with pytest.raises(InputError, match=complaint):
        find_inputs(tmp_path, SPEC)
