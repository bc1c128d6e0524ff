"""Three real studies against tables that were joined with pandas, Astropy and STILTS."""

import numpy as np
import pandas as pd
import pytest

from own_tables import source_of
from support import shared, write_spec
from viewrank.errors import InputError


def real(study):
    return source_of(shared(f"real/{study}/data"), shared(f"real/{study}/study.toml"))


@pytest.mark.parametrize("study", ["xray", "dwarfs", "quasars"])
def test_features_and_labels_are_those_of_the_script(study):
    source = real(study)
    expected = pd.read_parquet(shared(f"real/{study}/expected/joined.parquet")).astype({"id": str}).set_index("id")
    assert source.population.ids == sorted(expected.index)
    expected = expected.loc[source.population.ids]
    assert np.array_equal(source.labels(), expected.label.fillna(-1))
    np.testing.assert_allclose(source.measure().features, expected.filter(regex="^[xe]_"), rtol=0, atol=1e-9)


def test_the_xray_matches_are_those_of_stilts(tmp_path):
    text, names = (
        shared("real/xray/study.toml").read_text(),
        {"gaia": "Source", "twomass": "_2MASS", "allwise": "AllWISE"},
    )
    for file, column in names.items():
        text = text.replace(f'"{file}.csv"', f'"{file}.csv"\nid = "{column}"')
    ledgers = source_of(shared("real/xray/data"), write_spec(tmp_path, text)).measure().ledgers
    for file, column in names.items():
        theirs = pd.read_csv(shared(f"real/xray/expected/stilts_{file}.csv.gz"), dtype={column: str}).sort_values(
            "name"
        )
        ours = ledgers[f"join_{file.removeprefix('all')}"].to_pandas().query("used")
        assert (list(ours.designation), list(ours.counterpart)) == (list(theirs.name), list(theirs[column]))
        np.testing.assert_allclose(ours.separation_arcsec, theirs.Separation, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("study", "declared", "found"),
    [
        ("dwarfs", "missing_values = [99]\n", r"`g_mag` has 99 in 1,886 rows.*`r_mag` has 99 in 37 rows"),
        ("quasars", "missing_values = [0]\n", r"`u_mag` has 0 in 137 rows.*missing_values = \[-999, 0\]"),
        ("quasars", ", missing_values = [-9]", r"`ROSAT` has -9 in 73,296 rows"),
        ("quasars", ", missing_values = [0, -1]", r"`FIRST` has -1 in 5,729 rows"),
    ],
)
def test_their_fill_values_are_refused_unless_declared(tmp_path, study, declared, found):
    spec = write_spec(tmp_path, shared(f"real/{study}/study.toml").read_text().replace(declared, ""))
    with pytest.raises(InputError, match=f"(?s){found}"):
        source_of(shared(f"real/{study}/data"), spec).measure()
