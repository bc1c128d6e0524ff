"""Users' studies on real tables, against the plain script in `benchmarks/own_study.py`."""

import runpy
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from own_cohorts import compared, own_protocol, population_at
from support import ROOT, shared

SCRIPT = runpy.run_path(str(ROOT / "benchmarks/own_study.py"))
pytestmark = pytest.mark.sweep


def joined(name):
    table = pd.read_parquet(shared(f"real/{name}/expected/joined.parquet")).sort_values("id", ignore_index=True)
    return table, *(table.filter(regex=f"^{prefix}_").to_numpy(float) for prefix in "xe")


def study(table, features, labels, protocol):
    population = population_at(table.ra.to_numpy(), table.dec.to_numpy(), protocol, ids=table.id)
    return population.splits, compared(population, features, labels, protocol)


@pytest.mark.parametrize(
    ("name", "fraction", "order", "blocks", "linear"),
    [("xray", "0.05", 2, 172, 59), ("dwarfs", "0.05", 3, 125, 227), ("quasars", "0.01", 3, 231, 489)],
)
def test_splits_reviews_and_gains_are_the_scripts(name, fraction, order, blocks, linear):
    table, x, e = joined(name)
    protocol = own_protocol({"x": x.shape[1]}, e.shape[1], rest=f"review.fraction = {fraction}")
    labels = table.label.fillna(-1).to_numpy(int)
    splits, ours = study(table, np.column_stack([x, e]), labels, protocol)

    cell, _, side = SCRIPT["blocks"](table.ra.to_numpy(), table.dec.to_numpy())
    fold = SCRIPT["deal"](cell)
    assert (splits.blocks.order, splits.blocks.count) == (order, blocks)
    assert np.array_equal(splits.tile, cell)
    assert np.array_equal(splits.fold, fold)
    assert np.array_equal(splits.train, SCRIPT["training_rows"](table.ra, table.dec, fold, min(1, side / 10)))

    scores = dict(zip(["candidate", *protocol.named("baseline")], ours.fitted.scores, strict=True))
    theirs = SCRIPT["read_out"](scores, labels, cell, fold, table.id, Fraction(fraction))
    assert [load.recovered for load in ours.summary.methods] == list(theirs["found"].values())
    assert theirs["found"]["linear"] == linear
    for lead in ours.summary.leads:
        assert lead.gain == theirs["leads"][lead.baseline]["gain"]
        assert lead.interval == pytest.approx(theirs["leads"][lead.baseline]["interval"], abs=0.02)  # other subsets
    ties = np.argsort(np.argsort([SCRIPT["hashlib"].sha256(name.encode()).hexdigest() for name in table.id]))
    for own, selected in zip(scores.values(), ours.reviews.of_cohort, strict=True):
        assert np.array_equal(selected, SCRIPT["reviewed"](own, labels, fold, ties, Fraction(fraction)))


def xray_class(table, name):
    return table.id.map(pd.read_csv(shared("real/xray/data/chandra.csv"), index_col="name").Class).eq(name).to_numpy()


def test_fluxes_and_magnitudes_beat_variability_for_cataclysmic_variables():
    table, _, _ = joined("xray")
    variability = ["x_kp_prob_b_max", "x_var_inter_prob"]
    features = pd.concat([table[variability], table.filter(regex="^x_").drop(columns=variability)], axis=1)
    summary = study(table, features.to_numpy(float), xray_class(table, "CV"), own_protocol({"x": 2}, 11))[1].summary
    assert summary.verdict == "supported"


@pytest.mark.parametrize(("name", "columns"), [("NS", 128), ("CV", 8)])
@pytest.mark.parametrize("as_view", [False, True])
def test_noise_is_not_supported(name, columns, as_view):
    """The candidate has the bypass to escape by. `calibrate.py --noise` tries every class, and up to 512 columns."""
    table, x, _ = joined("xray")
    features = np.column_stack([x, np.random.default_rng(0).normal(size=(len(x), columns))])
    views, embedding = ({"x": 13, "noise": columns}, 0) if as_view else ({"x": 13}, columns)
    protocol = own_protocol(views, embedding, [f"x{at}" for at in range(13)])
    assert study(table, features, xray_class(table, name), protocol)[1].summary.verdict == "no_gain_demonstrated"
