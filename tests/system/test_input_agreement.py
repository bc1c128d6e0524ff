"""The worker and the checker must accept the same inputs and read the same values, whatever the cells and containers.

Each simulated study has one catalogue in every container, with its types and spellings drawn from a seed.
"""

import csv
import gzip
import io
import shutil
import subprocess
import sys

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from astropy.table import MaskedColumn, Table

from support import check, newest, read_frame, run, write_spec

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")]
ROWS, FILL, COMPARISON = 300, -99.9, ("--only", "comparison")
GAPS = [
    "",
    "null",
    "NaN",
    "-nan",
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "--",
    "-",
    "None",
    "?",
    "inf",
    "-99.9",
    "-99.90000152587891",
]
SPELLINGS = ["{}", "{:+}", "{:.6e}", "{:.4f}", " {} ", "{:.8E}"]
KEYS = np.arange(ROWS) + 931684428


def text_cells(chance, values):
    return [chance.choice(GAPS) if np.isnan(value) else chance.choice(SPELLINGS).format(value) for value in values]


def text_rows(chance, columns):
    """The first column holds the keys."""
    (_, keys), *numbers = columns.items()
    spelt = [chance.choice(["{}", "{}.0", "{:.8e}", " {}"]).format(own) for own in keys.tolist()]
    names = [chance.choice([name, name.upper()]) for name in columns]
    return [names, *map(list, zip(spelt, *(text_cells(chance, values) for _, values in numbers), strict=True))]


def delimited(rows, chance, separator=","):
    sink, quoting = io.StringIO(), chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(
        sink, delimiter=separator, quoting=int(quoting), lineterminator=str(chance.choice(["\n", "\r\n"]))
    ).writerows(rows)
    return sink.getvalue()


def as_csv(path, chance, columns):
    rows = [[*row, "caf\udce9"] for row in text_rows(chance, columns)]
    content = (chance.choice(["", "\ufeff"]) + delimited(rows, chance)).encode(errors="surrogateescape")
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def as_untidy_text(path, chance, columns):
    (names, *rows), separator = text_rows(chance, columns), str(chance.choice(list("\t;|, ")))
    if separator == " ":
        rows = [[cell.strip() or "nan" for cell in row] for row in rows]
    if separator == ";":
        rows = [[row[0], *(cell.replace(".", ",") for cell in row[1:])] for row in rows]
    if chance.random() < 0.3:
        path.write_text(delimited([names, *([number, *row] for number, row in enumerate(rows, 1))], chance, separator))
        return
    above = chance.choice(["", "# ", "My sources\n\n", "#RESOURCE=x\n# a comment\n"])
    units = [["-", *(["deg"] * (len(names) - 1))], ["---"] * len(names)][: chance.integers(3)]
    body = delimited([*units, *rows[:150], names, *rows[150:]], chance, separator)
    path.write_text(above + separator.join(names) + "\n" + body + "# the end\n", newline="")


def as_workbook(path, chance, columns):
    book, rows = openpyxl.Workbook(), text_rows(chance, columns)
    book.active.append(["Notes"])
    sheet = book.create_sheet("sources")
    for row in [["A title"], [], rows[0]]:
        sheet.append(row)
    for spelt, values in zip(rows[1:], zip(*columns.values(), strict=True), strict=True):
        sheet.append(
            [
                own if np.isnan(value) or chance.random() < 0.3 else value
                for own, value in zip(spelt, values, strict=True)
            ]
        )
    book.save(path)


def stored(chance, columns, *, text_keys=True):
    """NumPy arrays of assorted widths, in which a gap is NaN or the fill value."""
    (key, keys), *numbers = columns.items()
    arrays = {key: keys.astype(chance.choice(["i8", "i4", "f8", *["U12", "S12"] * text_keys]))}
    for name, values in numbers:
        filled = np.where(np.isnan(values) & (chance.random(values.shape) < 0.5), FILL, values)
        arrays[name] = filled.astype(chance.choice(["<f4", "<f8", ">f4"]))
    return arrays


def arrow_table(chance, columns):
    table = {}
    for name, values in stored(chance, columns).items():
        native = values.astype(values.dtype.newbyteorder("="))
        if native.ndim == 2:
            kinds = [pa.list_, pa.large_list, lambda kind, size=native.shape[1]: pa.list_(kind, size)]
            table[name] = pa.array(list(native), kinds[chance.integers(3)](pa.from_numpy_dtype(native.dtype)))
            continue
        cells = pa.array(native, from_pandas=chance.random() < 0.5)
        text = cells.cast(pa.string())
        forms = [cells, cells, text.cast(pa.string_view()), text.cast(pa.large_string()), text.dictionary_encode()]
        table[name] = forms[chance.integers(len(forms))]
    return pa.table(table)


def as_parquet(path, chance, columns):
    parquet.write_table(arrow_table(chance, columns), path, row_group_size=int(chance.integers(50, 400)))


def as_tree(path, chance, columns):
    for number, rows in enumerate(np.array_split(np.arange(ROWS), 3)):
        (folder := path / f"part={number}").mkdir(parents=True)
        as_parquet(folder / "0.parquet", chance, {name: values[rows] for name, values in columns.items()})
    (path / "_SUCCESS").touch()


def as_feather(path, chance, columns):
    table = arrow_table(chance, columns)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def as_npz(path, chance, columns):
    np.savez(
        path, **{name: np.array(own, order=chance.choice(["C", "F"])) for name, own in stored(chance, columns).items()}
    )


def as_datasets(path, chance, columns):
    with h5py.File(path, "w") as file:
        for name, values in stored(chance, columns).items():
            file[f"run/{name}"] = values.astype("S") if values.dtype.kind == "U" else values


def by_astropy(form, **options):
    def write(path, chance, columns):
        table = Table(stored(chance, columns))
        for name in table.colnames[1:]:
            table[name] = MaskedColumn(table[name], mask=np.isnan(table[name]))
        table.write(path, format=form, **options)

    return write


def as_mrt(path, chance, columns):
    Table({name: MaskedColumn(own, mask=np.isnan(own)) for name, own in columns.items()}).write(
        path, format="ascii.mrt"
    )


SCALARS = {
    "csv": as_csv,
    "csv.gz": as_csv,
    "txt": as_untidy_text,
    "dat": as_untidy_text,
    "tsv": as_untidy_text,
    "xlsx": as_workbook,
    "tbl": by_astropy("ascii.ipac"),
    "mrt": as_mrt,
}
VECTORS = {
    "parquet": as_parquet,
    "tree": as_tree,
    "feather": as_feather,
    "npz": as_npz,
    "hdf5": as_datasets,
    "h5": by_astropy("hdf5", path="data", serialize_meta=True),
    "fits": by_astropy("fits"),
    "ecsv": by_astropy("ascii.ecsv"),
    "vot": by_astropy("votable"),
    "xml": by_astropy("votable", tabledata_format="binary2"),
}
SPEC = """
[table]
id = "ids"
ra = "ra"
dec = "dec"
missing_values = [-99.9]
label = { column = "seen", positive = [1], negative = [0], role = "a simulated label" }
"""


def measurements(chance, *shape):
    """Multiples of 1/16, which every width and spelling holds exactly."""
    values = np.round(chance.normal(size=(ROWS, *shape)) * 16) / 16
    return np.where(chance.random(values.shape) < 0.15, np.nan, values)


def write_study(folder, seed, writers, table_form):
    """The spec, and the features that it must give."""
    folder.mkdir()
    chance, joins, views, expected = np.random.default_rng(seed), "", [], {}
    sky = {"ra": chance.integers(360 * 16, size=ROWS) / 16, "dec": chance.integers(-960, 960, ROWS) / 16}
    (SCALARS | VECTORS)[table_form](
        folder / f"table.{table_form}", chance, {"ids": KEYS, **sky, "seen": 1.0 * (chance.random(ROWS) < 0.3)}
    )
    for number, (form, write) in enumerate(writers.items()):
        join, order = f"j{number}", chance.permutation(ROWS)
        columns = {"x": measurements(chance)} | ({"z": measurements(chance, 2)} if form in VECTORS else {})
        write(
            folder / f"{join}.{form}",
            chance,
            {"ids": KEYS[order]} | {name: own[order] for name, own in columns.items()},
        )
        joins += f'[join.{join}]\nfile = "{join}.{form}"\nkey = "ids"\n'
        views += [f"{join}.{name}" for name in columns]
        expected |= {f"{join}.x": columns["x"]} | {
            f"{join}.z[{at}]": own for at, own in enumerate(columns.get("z", np.empty((0, 0))).T)
        }
    return f"{SPEC}views = {{ measured = {views} }}\n{joins}", expected


@pytest.fixture(autouse=True)
def safe_votable_writer(monkeypatch):
    """Astropy's C writer overruns its buffer on rows of certain lengths."""
    monkeypatch.setattr("astropy.io.votable.tree._has_c_tabledata_writer", False, raising=False)


@pytest.mark.parametrize(("seed", "table_form"), list(enumerate(["txt", "parquet", "fits", "xlsx", "csv", "vot"])))
def test_both_accept_every_container_and_read_the_true_values(tmp_path, seed, table_form):
    spec, expected = write_study(tmp_path / "data", seed, SCALARS | VECTORS, table_form)
    attempt = run(tmp_path / "data", tmp_path / "out", *COMPARISON, spec=spec)
    features = read_frame(attempt / "comparison" / "features.parquet")
    assert features["designation"].tolist() == list(map(str, KEYS))
    for name, values in expected.items():
        np.testing.assert_array_equal(features[name], values, err_msg=name)
    assert check(attempt)["checked_from"] == "raw_inputs"


# A worker that registers one file and reads its twin, so that the checker meets a file which the true worker refuses.
LENIENT_WORKER = """
import dataclasses, pathlib, viewrank.__main__, viewrank.data
from viewrank.io.reader import Catalogue

make = Catalogue.__init__

def from_twins(self, parts, *rest):
    twins = [dataclasses.replace(own, path=own.path.parent.with_name("twin") / own.path.name) for own in parts]
    make(self, twins, *rest)

Catalogue.__init__ = from_twins
viewrank.data.needing_import = lambda selection: []
viewrank.__main__.main()
"""
# Each stands where the twin has an empty cell or line, which a lenient reader would take it for.
FAULTS = {
    "none": "{key},,\n",
    "not a number": "{key},1_0,\n",
    "not UTF-8": "{key},\udce9,\n",
    "a short row": "{key},\n",
    "a comment with every cell": "{key},,\n#1,2,3\n",
    "a key that lost digits": "{key},,\n9.31684E+11,1,\n",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_checker_refuses_what_the_worker_refuses(tmp_path, fault):
    data, twin, out = tmp_path / "data", tmp_path / "twin", tmp_path / "out"
    spec, _ = write_study(data, 0, {"csv": as_csv}, "parquet")
    rows = [f"{key},{np.sin(key):.3f},\n" for key in KEYS.tolist() + list(range(2000))]
    extra = "7777777,1,\n" * ("digits" in fault)
    (data / "j0.csv").write_text("".join(["ids,x,note\n", *rows[:200], f"{KEYS[200]},,\n{extra}", *rows[201:]]))
    shutil.copytree(data, twin)
    faulty = ["ids,x,note\n", *rows[:200], FAULTS[fault].format(key=KEYS[200]), *rows[201:]]
    (data / "j0.csv").write_text("".join(faulty), errors="surrogateescape")
    run(data, out, *COMPARISON, spec=spec, expect=0 if fault == "none" else 2)
    words = ["run", data, "--out", out, "--spec", write_spec(out, spec), *COMPARISON]
    subprocess.run([sys.executable, "-c", LENIENT_WORKER, *words], check=True, capture_output=True)
    assert check(newest(out), expect=0 if fault == "none" else 1)["verified"] == (fault == "none")
