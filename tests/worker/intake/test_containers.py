"""The files and folders in which people keep catalogues and embeddings (F1 to F4, F10, F15, F16)."""

import bz2
import gzip
import lzma
import os
import pickle
import re
import zipfile
from types import SimpleNamespace

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from astropy.io import fits
from astropy.io.votable import tree
from astropy.table import MaskedColumn, Table

from viewrank.errors import InputError
from viewrank.io.conversion import preview_table
from viewrank.io.parts import parts_of

IDS, VECTORS = ["a", "b", "c"], np.float32([[0.5, 2, -3], [4, np.nan, 6], [7, 8, 0.25]])
WANTED = {"ids": "key", "z": "number"}
EXPECTED = {"ids": IDS, "z": [[0.5, 2, -3], [4, None, 6], [7, 8, 0.25]]}
pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")  # from writing


def lists(cells):
    return lambda path: parquet.write_table(pa.table({"ids": IDS[: len(cells)], "z": cells}), path)


def by_astropy(vectors=VECTORS, **options):
    return lambda path: Table({"ids": IDS, "z": vectors}).write(path, **options)


def hdf5_datasets(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/ids", data=IDS, dtype=h5py.string_dtype())
        file["run/z"], file["run/losses"], file["seed"] = VECTORS.astype(">f4"), np.ones(9), 1


def fits_of_varying_length(path):
    columns = [fits.Column("ids", "1A", array=IDS), fits.Column("z", "PE()", array=list(VECTORS))]
    fits.BinTableHDU.from_columns(columns).writeto(path)


def feather(path):
    table = pa.table({"ids": IDS, "z": list(VECTORS)})
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


MASKED = MaskedColumn(np.nan_to_num(VECTORS), mask=np.isnan(VECTORS))
EMBEDDINGS = {
    "list.parquet": lists(list(VECTORS)),
    "large.pq": lists(pa.array(EXPECTED["z"], pa.large_list(pa.float64()))),
    "fixed.parquet": lists(pa.FixedSizeListArray.from_arrays(VECTORS.ravel().astype(np.float16), 3)),
    "tensor.parquet": lists(pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)),
    "plain.npz": lambda path: np.savez(path, ids=IDS, z=VECTORS, unused=np.array([{}]), seed=1),
    "packed.npz": lambda path: np.savez_compressed(path, ids=np.array(IDS, "S"), z=np.asfortranarray(VECTORS)),
    "cube.npz": lambda path: np.savez(path, ids=np.array(IDS)[:, None], z=VECTORS.astype(">f8")[:, None, :]),
    "t.fits": by_astropy(),
    "masked.fits": by_astropy(MASKED, serialize_method="data_mask"),
    "varying.fits": fits_of_varying_length,
    "table.h5": by_astropy(path="data", serialize_meta=True),
    "datasets.h5": hdf5_datasets,
    "t.vot": by_astropy(format="votable"),
    "binary.vot": by_astropy(format="votable", tabledata_format="binary2"),
    "t.ecsv": by_astropy(MASKED),
    "t.feather": feather,
}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_an_embedding_is_the_same_in_every_container(shelf, name):
    assert shelf.read(name, EMBEDDINGS[name], WANTED) == EXPECTED
    assert (shelf.file is None) == name.endswith((".parquet", ".pq", ".npz"))
    assert shelf.read(name, None, WANTED, copy=True) == EXPECTED
    assert shelf.open(name, None, WANTED).size_of("z") == 3
    assert preview_table(shelf.folder / name)["z"][0].as_py() == EXPECTED["z"][0]


@pytest.mark.parametrize("name", ["t.npz", "t.parquet", "t.fits"])
def test_a_wide_embedding_comes_in_small_batches(shelf, name):
    ids, z = np.arange(700), np.random.default_rng(0).random((700, 2048), np.float32)
    writers = {
        "t.npz": lambda path: np.savez(path, ids=ids, z=z),
        "t.parquet": lambda path: parquet.write_table(pa.table({"ids": ids, "z": list(z)}), path, use_dictionary=False),
        "t.fits": Table({"ids": ids, "z": z}).write,
    }
    blocks = [rows.matrix("z") for rows in shelf.open(name, writers[name], WANTED).stream()]
    assert max(block.size for block in blocks) <= 2**20
    assert np.array_equal(np.vstack(blocks), z)


@pytest.mark.parametrize("copy", [False, True])
def test_vectors_may_be_missing_but_not_of_another_length(shelf, copy):
    assert shelf.read("t.parquet", lists([None, [], [1, -999]]), WANTED, [-999], copy=copy)["z"] == [
        [None, None],
        [None, None],
        [1, None],
    ]
    assert "row 2, column `z`: has 1 elements, but the first" in shelf.refusal(
        "t.parquet", lists([[1, 2], [3]]), WANTED, copy=copy
    )
    assert "do not hold numbers" in shelf.refusal("t.parquet", lists([["1"], ["2"]]), WANTED, copy=copy)
    assert "single values" in shelf.refusal("t.parquet", lists([[1], [2]]), {"z": "text"}, copy=copy)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("something was unpickled",)


@pytest.mark.parametrize("copy", [False, True])
def test_nothing_is_unpickled_and_arrays_must_be_equally_long(shelf, copy):
    def refusal(**arrays):
        return shelf.refusal("t.npz", lambda path: np.savez(path, **arrays), WANTED, copy=copy)

    assert "array `ids`: holds objects, which are never unpickled" in refusal(ids=np.array([Trap()] * 3), z=VECTORS)
    assert "`ids` has 2 and `z` has 3" in refusal(ids=IDS[:2], z=VECTORS)
    assert "complex64" in refusal(ids=IDS, z=VECTORS * 1j)
    assert "a pickle" in shelf.refusal("t.pkl", pickle.dumps(Trap()), WANTED)
    assert "has no IDs" in shelf.refusal("t.npy", lambda path: np.save(path, VECTORS), WANTED)


TEXT, SCALARS = b"ids,z\na,1\nb,2\n", {"ids": ["a", "b"], "z": [1, 2]}


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compression(shelf, pack):
    assert shelf.read("t.dat", pack(TEXT), WANTED) == SCALARS
    assert "cut off" in shelf.refusal("t.dat", pack(TEXT)[:-9], WANTED)


@pytest.mark.parametrize("form", ["tabledata", "binary", "binary2"])
def test_a_votables_vector_of_booleans_is_refused_and_not_taken_for_nulls(shelf, form):
    write = by_astropy(VECTORS > 1, format="votable", tabledata_format=form)
    assert "column `z`: holds arrays of `bit`" in shelf.refusal("t.vot", write, WANTED)
    assert "z" not in preview_table(shelf.folder / "t.vot").column_names


def test_a_zip_archive_is_named_as_such(shelf):
    with zipfile.ZipFile(shelf.folder / "t.zip", "w") as archive:
        archive.writestr("t.csv", TEXT)
    assert "a zip archive" in shelf.refusal("t.zip", None, WANTED)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book.save


def test_a_sheet_is_read_as_people_lay_it_out(shelf):
    rows = [
        ["My sources"],
        [],
        [None, "ids", "z", "seen"],
        [None, 931684428, 0.1, True],
        [],
        [None, 'a "b"', "-", False],
    ]
    read = shelf.read("t.xlsx", workbook(notes=[["Read me"]], sources=rows), WANTED | {"seen": "text"})
    assert read == {"ids": ["931684428", 'a "b"'], "z": [0.1, None], "seen": ["true", "false"]}
    assert (shelf.file.table, shelf.file.header_line) == (2, 3)
    rows[-1][2] = "bright"
    assert "t.xlsx, line 6, column `z`: 'bright'" in shelf.refusal("t.xlsx", workbook(sources=rows), WANTED)


THREE = {
    "notes": Table({"text": ["x"], "n": [1]}),
    "north": Table({"ids": ["n"], "z": [1]}),
    "south": Table({"ids": ["s"], "z": [2]}),
}


def test_a_workbook_that_unpacks_to_more_than_the_memory_is_refused(shelf, monkeypatch):
    with zipfile.ZipFile(shelf.save("t.xlsx", workbook(only=[["ids", "z"], ["a", 1]]))) as archive:
        memory = SimpleNamespace(total=sum(member.file_size for member in archive.infolist()))
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    assert shelf.read("t.xlsx", None, WANTED) == {"ids": ["a"], "z": [1]}
    memory.total -= 1
    assert "t.xlsx: unpacks to" in shelf.refusal("t.xlsx", None, WANTED)


def several_in_fits(path, tables):
    fits.HDUList([fits.PrimaryHDU(), *(fits.BinTableHDU(own, name=name) for name, own in tables.items())]).writeto(path)


def several_in_votable(path, tables, form="tabledata"):
    document, resource = tree.VOTableFile(), tree.Resource()
    document.resources.append(resource)
    for name, own in tables.items():
        resource.tables.append(tree.TableElement.from_table(document, own))
        resource.tables[-1].name = name
    document.to_xml(str(path), tabledata_format=form)


def several_in_hdf5(path, tables):
    for number, (name, own) in enumerate(tables.items()):
        own.write(path, format="hdf5", path=name.replace("notes", "about"), append=number > 0)


def several_from_vizier(path, tables):
    sections = (
        f"#Table\tX_{name}:\n#Name: {name}\n" + "".join("\t".join(map(str, row)) + "\n" for row in [own.colnames, *own])
        for name, own in tables.items()
    )
    path.write_text("#RESOURCE=yCat\n" + "\n#RESOURCE=another\n#Name: X\n".join(sections))


SEVERAL = {
    "fits": several_in_fits,
    "votable": several_in_votable,
    "binary votable": lambda path, tables: several_in_votable(path, tables, "binary2"),
    "hdf5": several_in_hdf5,
    "vizier": several_from_vizier,
    "workbook": lambda path, tables: workbook(
        **{name: [own.colnames, *map(list, own)] for name, own in tables.items()}
    )(path),
}


@pytest.mark.parametrize("write", SEVERAL.values(), ids=SEVERAL)
def test_one_table_of_several(shelf, write):
    message = shelf.refusal("t", lambda path: write(path, THREE), WANTED, section="[join.x]")
    assert "2 have all the columns). Choose one under [join.x]" in message
    for choice, number, ids in (("South", 3, ["s"]), (2, 2, ["n"])):
        assert (shelf.read("t", None, WANTED, table_name=choice)["ids"], shelf.file.table) == (ids, number)
    assert "none of them is 'west'" in shelf.refusal("t", None, WANTED, table_name="west")
    assert shelf.read("t", lambda path: write(path, dict(list(THREE.items())[:2])), WANTED)["ids"] == ["n"]


DESCRIPTION = f"""Byte-by-byte Description of file: table1.dat
{"-" * 80}
   Bytes Format Units   Label     Explanations
{"-" * 80}
   1-  2  A2    ---     ids       Name
   4-  5  I2    h       RAh       Right ascension (J2000)
   7-  8  I2    min     RAm       Right ascension
  10- 13  F4.1  s       RAs       ? Right ascension
      15  A1    ---     DE-       Sign
  16- 17  I2    deg     DEd       Declination
  19- 20  I2    arcmin  DEm       Declination
  22- 26  F5.1  mJy     z         ?=-9.9 Flux
{"-" * 80}
"""
RECORDS = "a  01 30 36.0 -00 30  -9.9\nb  12 00      +45 06   2.5\n"


def test_a_cds_table_with_its_description_inside_or_beside_it(shelf):
    wanted = WANTED | {"RAdeg": "ra", "DEdeg": "dec"}
    expected = {"ids": ["a", "b"], "z": [None, 2.5], "RAdeg": [pytest.approx(22.65), 180], "DEdeg": [-0.5, 45.1]}
    assert shelf.read("t.mrt", f"Title: T\n{'=' * 80}\n{DESCRIPTION}{RECORDS}", wanted) == expected
    shelf.save("ReadMe", DESCRIPTION)
    assert shelf.read("table1.dat.gz", gzip.compress(RECORDS.encode()), wanted) == expected
    assert [file.path for file in shelf.record.originals] == ["ReadMe", "table1.dat.gz"]
    shelf.save("ReadMe", DESCRIPTION.replace("J2000", "B1950"))
    assert shelf.read("table1.dat.gz", None, wanted)["RAdeg"][1] == pytest.approx(180.64, abs=0.01)


def test_sextractor(shelf):
    text = "#   1 NUMBER   Running object number\n#   2 MAG_APER  Magnitudes  [mag]\n#   4 FLAGS  Flags\n 1 20.5 21 0\n"
    assert shelf.read("t.cat", text, {"NUMBER": "key", "MAG_APER*": "number"}) == {
        "NUMBER": ["1"],
        "MAG_APER*": [[20.5, 21]],
    }


def tree_of(shelf, *names):
    for number, name in enumerate(names):
        shelf.save(f"t/{name}", lists([number]))
    return shelf.folder / "t"


def test_hats_partitions_know_their_cells_and_nothing_else_is_a_part(shelf):
    partitions = ["dataset/Norder=0/Dir=0/Npix=4.parquet", "dataset/Norder=7/Dir=10000/Npix=10001/part0.parquet"]
    tree = tree_of(shelf, *partitions, "dataset/data_thumbnail.parquet", "dataset/_metadata", "partition_info.csv")
    assert [(part.name, part.cell) for part in parts_of(tree)] == [
        (f"t/{partitions[0]}", (0, 4)),
        (f"t/{partitions[1]}", (7, 10001)),
    ]
    with pytest.raises(InputError, match="more than one HATS tree"):
        parts_of(tree_of(shelf, f"margin/{partitions[0]}"))


def test_parts_that_are_read_in_place_must_share_their_units_too(shelf):
    for name, unit in (("a", "Jy"), ("b", None), ("c", "mJy")):
        shelf.save(f"t/{name}.parquet", Table(SCALARS, units={"z": unit}).write)
    assert re.search(r"`z` is in Jy in .*a.parquet, but in mJy in .*c.parquet", shelf.refusal("t", None, WANTED))


def test_a_parquet_tree_passes_over_litter_but_not_over_data(shelf):
    tree_of(shelf, "a=1/x.parquet", "a=2/x.parquet", "_SUCCESS", "a=1/.x.crc", "Thumbs.db", "README.md", "__MACOSX/x")
    assert shelf.read("t", None, WANTED)["z"] == [0, 1]
    shelf.save("t/a=3/x.csv", TEXT)
    assert "x.csv: not Parquet" in shelf.refusal("t", None, WANTED)


@pytest.mark.parametrize(("ending", "content"), [(".csv", TEXT), (".tsv", TEXT), (".parquet", None), (".fits", None)])
def test_a_name_that_is_not_utf8(shelf, ending, content):
    usual = shelf.save(f"t{ending}", content or Table(SCALARS).write)
    try:
        odd = usual.rename(shelf.folder / os.fsdecode(b"caf\xe9" + ending.encode()))
    except OSError:
        pytest.skip("this file system allows no such name")
    assert shelf.read(odd.name, None, WANTED) == shelf.read(odd.name, None, WANTED, copy=True) == SCALARS
    assert [file.path for file in shelf.record.originals] == [shelf.file.path] == [rf"caf\xe9{ending}"]


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_a_damaged_array_is_refused_however_it_was_packed(shelf, packing):
    def damaged(path):
        with zipfile.ZipFile(path, "w", packing) as archive:
            for name, values in (("ids", IDS), ("z", VECTORS)):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, values)
        whole, packed = path.read_bytes(), 30 + len("ids.npy")  # past the first member's header
        path.write_bytes(whole[: packed + 4] + b"\xff" * 20 + whole[packed + 24 :])

    assert "If it is damaged or cut off" in shelf.refusal("t.npz", damaged, WANTED)
