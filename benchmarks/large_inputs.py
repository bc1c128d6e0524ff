"""Large SIMULATED inputs for `bench_own.py`, and the yardsticks' work on them, each in a process of its own.

large_inputs.py table FOLDER SEED ROWS LABELS FEATURES DIMENSIONS
large_inputs.py join FOLDER SEED PARENTS ROWS
large_inputs.py match FOLDER
large_inputs.py predict FOLDER
"""

import json
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
from numpy.typing import NDArray

_HEAD = """[table]
id = "id"
ra = "ra"
dec = "dec"
label = { column = "label", positive = [1], negative = [0], role = "simulated" }
"""
_ROWS_AT_ONCE = 1_000_000


def table(folder: Path, seed: int, rows: int, labels: int, features: int, dimensions: int) -> None:
    """In the layout that `own_study.py` reads. One label in 25 is positive, and half the features are often absent."""
    random = np.random.default_rng([seed, rows])
    hidden, mixing = random.normal(size=(3, rows)), np.random.default_rng(seed)
    columns = _parents(random, rows, hidden[0] + hidden[1] ** 2 > 4.7, labels)
    absent = random.random(rows) < 0.4
    for at in range(features):
        values = mixing.normal(size=3) @ hidden + random.normal(size=rows)
        columns[f"x_{at}"] = pa.array(values, mask=absent & (at >= features // 2))
    for at in range(dimensions):
        columns[f"e_{at}"] = pa.array((mixing.normal(size=3) @ hidden + random.normal(size=rows)).astype(np.float32))
    parquet.write_table(pa.table(columns), folder / "table.parquet", row_group_size=2**17, use_dictionary=False)
    names = [f"x_{at}" for at in range(features)]
    views = f"views = {{ near = {names[: features // 2]}, far = {names[features // 2 :]} }}\n"
    candidate = '[candidate]\nembedding = ["e_*"]\ntrained_on = "nothing: simulated"\n'
    (folder / "study.toml").write_text(_HEAD + views + candidate * bool(dimensions))


def join(folder: Path, seed: int, parents: int, rows: int) -> None:
    """A catalogue in no order, with a counterpart for half the parents. A twentieth of those lie near a pole."""
    random = np.random.default_rng(seed)
    columns = _parents(random, parents, random.random(parents) < 0.04, parents // 10, polar=parents // 20)
    parquet.write_table(pa.table(columns), folder / "table.parquet")
    near = np.array_split(random.permutation(parents)[: parents // 2], rows // _ROWS_AT_ONCE)
    schema = pa.schema({"ra": pa.float64(), "dec": pa.float64(), "mag": pa.float32()})
    with parquet.ParquetWriter(folder / "deep.parquet", schema, use_dictionary=False) as writer:
        for own in near:
            ra, dec = _anywhere(random, _ROWS_AT_ONCE)
            ra[: len(own)], dec[: len(own)] = (columns[axis].to_numpy()[own] for axis in ("ra", "dec"))
            dec[: len(own)] = (dec[: len(own)] + random.normal(0, 0.3 / 3600, len(own))).clip(-90, 90)
            writer.write_table(pa.table([ra, dec, random.normal(20, 1, len(ra)).astype(np.float32)], schema=schema))
    joined = '[join.deep]\nfile = "deep.parquet"\nra = "ra"\ndec = "dec"\nradius_arcsec = 1\n'
    (folder / "study.toml").write_text(f'{_HEAD}views.deep = ["deep.mag"]\n{joined}')


def match(folder: Path) -> None:
    from astropy.coordinates import SkyCoord

    tables = (parquet.read_table(folder / f"{name}.parquet", columns=["ra", "dec"]) for name in ("table", "deep"))
    parents, deep = (SkyCoord(own["ra"].to_numpy(), own["dec"].to_numpy(), unit="deg") for own in tables)
    print((parents.match_to_catalog_sky(deep)[1].arcsec <= 1).sum())


def predict(folder: Path) -> None:
    """Saves the seconds that one fold of the script's four models take over every row, less those of fitting."""
    script, frame = (
        runpy.run_path(str(Path(__file__).with_name("own_study.py"))),
        parquet.read_table(folder / "table.parquet").to_pandas(),
    )
    shared, own = (frame.filter(regex=f"^{prefix}_").to_numpy(float) for prefix in "xe")
    known, labels = (
        frame.label.notna().to_numpy() & (np.arange(len(frame)) % 5 > 0),
        frame.label.fillna(0).to_numpy(int),
    )
    plain, embedded = np.column_stack(script["standardised"](shared, known)), script["standardised"](own, known)[0]
    seconds = 0.0
    for model, rows in (("kernel", embedded), ("linear", plain), ("kernel", plain), ("forest", shared)):
        for queries, sign in ((rows[:1], -1), (rows, 1)):
            started = time.perf_counter()
            script[model](rows[known], labels[known], queries)
            seconds += sign * (time.perf_counter() - started)
    (folder / "predict.json").write_text(json.dumps(seconds))


def _parents(
    random: np.random.Generator, rows: int, positive: NDArray[np.bool_], labels: int, polar: int = 0
) -> dict[str, pa.Array]:
    ra, dec = _anywhere(random, rows)
    dec[:polar] = random.choice([-1, 1], polar) * (90 - np.sqrt(random.random(polar)))
    label = pa.array(positive.astype(float), mask=random.permutation(rows) >= labels)
    return {
        "id": pa.array(f"SIM{row:07}" for row in random.permutation(rows)),
        "ra": pa.array(ra),
        "dec": pa.array(dec),
        "label": label,
    }


def _anywhere(random: np.random.Generator, rows: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return random.uniform(0, 360, rows), np.degrees(np.arcsin(random.uniform(-1, 1, rows)))


if __name__ == "__main__":
    job, place, *numbers = sys.argv[1:]
    Path(place).mkdir(exist_ok=True)
    globals()[job](Path(place), *map(int, numbers))
