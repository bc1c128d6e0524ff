"""Rebuilding a user's cohort in this process, from a few rows that a test writes out."""

import json
import tomllib
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from viewrank_check.errors import InputError
from viewrank_check.guard import Guard
from viewrank_check.reading.files import InputTable
from viewrank_check.rebuild.own.population import from_own
from viewrank_check.rebuild.own.resolved import resolve_plan
from viewrank_check.spec.study import VERSIONS, build_study

TABLE = {"id": "name", "ra": "ra", "dec": "dec"}
LABEL = {"column": "kind", "positive": ["rare"], "negative": ["common"]}


def inline_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {inline_toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(inline_toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def own_study(text=""):
    """The study of a spec, to which a small table, a first view, a label and blocks are added."""
    spec = tomllib.loads(text)
    spec["splits"] = {"healpix_order": 3, "folds": 2} | spec.get("splits", {})
    table = spec["table"] = TABLE | spec.get("table", {})
    table["views"] = {"main": ["x"]} | table.get("views", {})
    table["label"] = {"role": "simulated"} | table.get("label", LABEL)
    content = "\n".join(f"{key} = {inline_toml(value)}" for key, value in spec.items())
    return build_study(content.encode(), VERSIONS[2][-1])


def table_of(rows=None, **columns):
    """The columns given, and plain ones for whatever else the small spec names."""
    rows = rows or len(next(iter(columns.values())))
    plain = {
        "name": [f"SIM{row:04}" for row in range(rows)],
        "ra": np.linspace(30, 330, rows),
        "dec": np.zeros(rows),
        "x": np.arange(rows) + 0.5,
        "kind": ["common" if row else "rare" for row in range(rows)],
    }
    return plain | columns


def rebuild(folder, text, table, **joins):
    """Each catalogue is a dict of columns, or a list of them for its parts. Returns the plan, cohort and trail."""
    study, tables = own_study(text), {}
    for name, content in ({"table": table} | joins).items():
        parts = content if isinstance(content, list) else [content]
        paths = [folder / f"{name}_{number}.parquet" for number in range(len(parts))]
        for part, path in zip(parts, paths, strict=True):
            parquet.write_table(pa.table(part), path)
        entry = folder / (study.layouts[name].file or paths[0].name)
        tables[name] = InputTable(paths, study.layouts[name], study.columns, entry)
    resolved = resolve_plan(study.plan, tables)
    with np.errstate(all="ignore"):
        return resolved, *from_own(tables, study.plan, resolved, study, Guard(study.budgets, folder))


@contextmanager
def refused(clause):
    with pytest.raises(InputError) as caught:
        yield
    assert caught.value.clause == clause, caught.value
