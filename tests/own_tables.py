"""Small simulated studies of a user's own, opened in-process."""

import numpy as np
import pandas as pd

from support import write_spec
from synthetic import FROZEN
from viewrank.cohort.inputs import find_inputs
from viewrank.opening import narrow, open_source
from viewrank.spec import load_spec

REASONS = {getattr(FROZEN.reasons, name): name for name in FROZEN.reasons.__struct_fields__}
LISTED = 'column = "kind"\npositive = [1]\nnegative = [0]'


def spec_text(views='a = ["x"]', label=LISTED, table="", more=""):
    return (
        f'splits.tile_width_deg = 10\n[table]\nid = "id"\nra = "ra"\ndec = "dec"\n{table}\n'
        f'[table.label]\nrole = "simulated"\n{label}\n[table.views]\n{views}\n{more}\n'
    )


def table_of(size=None, **columns):
    """Rows in order of ID, at RA 30, 31, 32 and so on along the equator."""
    rows = np.arange(size or len(next(iter(columns.values()))))
    return {
        "id": [f"r{row:04}" for row in rows],
        "ra": (30 + rows) % 360,
        "dec": 0,
        "kind": rows % 2,
        "x": rows,
    } | columns


def opened(folder, text, **catalogues):
    """Each catalogue is a dict of columns, which is written as CSV."""
    data = folder / "data"
    data.mkdir(exist_ok=True)
    for name, columns in catalogues.items():
        pd.DataFrame(columns, dtype=object).to_csv(data / f"{name}.csv", index=False)
    return source_of(data, write_spec(folder, text))


def source_of(data, spec_path):
    spec = load_spec(spec_path)
    return open_source(narrow(find_inputs(data, spec), spec), spec)


def features(source):
    """By name, with the reason in place of each missing value."""
    measured = source.measure()
    names = [feature.name for view in source.views for feature in view.features]
    return {
        name: [REASONS[reason] if reason else value for value, reason in zip(values, reasons, strict=True)]
        for name, values, reasons in zip(names, measured.features.T.tolist(), measured.reasons.T.tolist(), strict=True)
    }
