"""Scaling, completion and encoding (C4 to C6), and tied directions (U9, V12)."""

from types import SimpleNamespace

import numpy as np
import pytest

from checker.fits import FROZEN, STUDY
from viewrank_check.models.comparison import note_tied_directions
from viewrank_check.models.completion import Completion, clear_of_ties, encode, first_equal_rows, fit_scaling
from viewrank_check.rebuild.cohort import quartiles

PROTOCOL = FROZEN.protocol


def test_scaling_sees_only_observed_training_values():
    features = np.array([[1, 7, np.nan], [2, 7, np.nan], [4, 7, np.nan], [np.nan, 7, np.nan], [100, 0, 3]])
    median, scale = fit_scaling(features, np.arange(5) < 4, PROTOCOL.scaling)
    assert (median.tolist(), scale.tolist()) == ([2, 7, 0], [1.5, 1, 1])


@pytest.mark.parametrize("rows", [*range(1, 10), 1000, 1001, 1002, 1003])
def test_quartiles_are_numpys_to_the_last_bit(rows):
    values = np.random.default_rng(rows).normal(size=rows)
    for column in (values, values.round(), values * 1e-3 + 1e9):
        before = column.copy()
        assert quartiles(column) == np.quantile(column, [0.25, 0.5, 0.75]).tolist()
        assert np.array_equal(column, before)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_rows_are_equal_only_if_they_are_in_every_part(width):
    generator = np.random.default_rng(2)
    matrix, rows = generator.choice([0.0, -0.0, 1, np.nan, -np.nan], (400, 5)), generator.permutation(400)[:300]
    parts = [lambda rows, start=start: matrix[rows, start : start + width] for start in range(0, 5, width)]
    plain = np.nan_to_num(matrix[rows], nan=2).tolist()
    assert first_equal_rows(rows, parts).tolist() == [plain.index(row) for row in plain]


def test_completion_follows_the_clause_to_the_letter():
    generator, weights = np.random.default_rng(1), np.array([0.5, 0.5, 0.5, 0.5, 1])
    observed = generator.random((60, 5)) > 0.3
    z = generator.normal(size=(60, 5)).clip(-1, 1) * observed
    x = z * weights
    for _ in range(PROTOCOL.embedding.iterations + 1):
        centre = x.mean(axis=0)
        basis = np.linalg.svd(x - centre)[2][:2]
        x = np.where(observed, x, ((x - centre) @ basis.T @ basis + centre).clip(-weights, weights))
    own = Completion(z, observed, weights).fit(2, PROTOCOL.embedding, clip=1)
    assert own.centre == pytest.approx(centre, abs=1e-12)
    assert own.basis_nearest(-basis) == pytest.approx(-basis, abs=1e-10)
    assert own.basis_nearest(basis[::-1]) != pytest.approx(basis[::-1], abs=0.1)


def test_encoding_ignores_missing_features():
    observed = np.array([[True, False], [False, False]])
    coordinates = encode(np.array([[3.0, 9], [9, 9]]), observed, np.ones(2), np.array([[0.6, 0.8]]), 0.04)
    assert coordinates.ravel() == pytest.approx([0.6 * 2 / 0.4, 0])


@pytest.mark.parametrize(
    ("variances", "kept", "left"),
    [
        ([8, 4, 2, 1], 2, 2),
        ([8, 4, 4, 1], 2, 1),
        ([8, 4, 4, 1], 3, 3),  # both of the equal directions are kept
        ([8, 4, 4, 4], 3, 1),
        ([8, 8, 8, 1], 2, 0),
        ([8, 4, 3], 2, 1),  # a difference of exactly the ratio is a tie
        ([8, 4, 2.999], 2, 2),
        ([8, 0.5], 2, 2),  # there is no next direction above the noise
    ],
)
def test_directions_that_tie_at_the_rank_are_dropped(variances, kept, left):
    assert clear_of_ties(np.array(variances), kept, tie_ratio=1 / 8) == left


@pytest.mark.parametrize(
    ("study", "rank", "kept", "noticed"), [(STUDY, 2, 1, False), (FROZEN, 2, 2, True), (FROZEN, 3, 3, False)]
)
def test_format_2_drops_a_tied_direction_and_format_1_notices_it(study, rank, kept, noticed):
    axes = np.diag([3.0, 2, 2, 1])
    z = np.vstack([axes, -axes])
    own = Completion(z, np.ones(z.shape, bool), np.ones(4)).fit(rank, study.protocol.embedding, clip=5)
    assert (own.kept, own.splits_a_tie) == (kept, noticed)


@pytest.mark.parametrize(("tied", "words"), [([], None), ([2], "In fold 2,"), ([0, 2], "In folds 0, 2,")])
def test_a_receipts_limits_name_the_folds_with_a_tie(tied, words):
    def fold(number):
        completions = {rank: SimpleNamespace(splits_a_tie=rank == 2 and number in tied) for rank in (1, 2)}
        return SimpleNamespace(groundwork=SimpleNamespace(decompositions=completions))

    audit = SimpleNamespace(limits=[])
    note_tied_directions(audit, SimpleNamespace(valid={number: fold(number) for number in range(3)}))
    assert [limit.startswith(words) for limit in audit.limits] == ([True] if tied else [])
