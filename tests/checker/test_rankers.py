"""The kernel, landmark, logistic and given rankers (C9, C10, U8, U11, U12): known answers, and wrong saved models."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from checker.fits import STUDY, confirm, references_of, with_rules
from viewrank_check.models import kernel
from viewrank_check.models.fold import ranker_for
from viewrank_check.models.given import missing_last
from viewrank_check.models.kernel import KernelRanker
from viewrank_check.models.landmarks import LandmarkRanker, score_bounds
from viewrank_check.models.logistic import LogisticLoss, LogisticRanker
from viewrank_check.rebuild.splits import hash_places

CENTRES, RIDGE = 30, 0.5
FEW_LANDMARKS = with_rules(STUDY, "landmarks", past=60, count=CENTRES)
ROWS = np.random.default_rng(3).normal(size=(260, 3))
ALL_LABELS = (ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2] > 1).astype(np.int8)
DESIGN, OTHERS, LABELS = ROWS[:200], ROWS[200:], ALL_LABELS[:200]
REFERENCES = references_of(DESIGN)
IN_HASH_ORDER = sorted(range(200), key=lambda row: hashlib.sha256(f"row {row}".encode()).digest())
FIRST = sorted(IN_HASH_ORDER[:CENTRES])


def test_hash_order():
    # The SHA-256 digests of these begin ca97, 3e23, 2e7d and 4a99.
    assert hash_places(["a", "b", "c", "é"]).tolist() == [3, 1, 0, 2]
    assert np.argsort(REFERENCES.places).tolist() == IN_HASH_ORDER


def test_a_kernel_of_two_references():
    ranker, k = KernelRanker(references_of(np.array([[0.0], [2.0]])), 1, STUDY), np.exp(-0.5)
    labels, fitted = np.array([1, 0]), (1 - k) / (2 - k)
    assert ranker.kernel.width == 4
    assert ranker.solve(labels) == pytest.approx(np.array([1, -1]) / (2 - k))
    assert ranker.refit([labels], np.array([[1.0]]))[0] == pytest.approx([fitted, -fitted, 0])


@pytest.mark.parametrize("rows", [1, 3, 4, 50, 52])  # no pair, and odd and even numbers of pairs
def test_the_width_is_the_median_of_the_squared_distances(rows):
    centres = np.random.default_rng(rows).integers(0, 10**6, rows).astype(float)
    squares = [(a - b) ** 2 for at, a in enumerate(centres) for b in centres[:at]]
    assert kernel.Gaussian(centres[:, None], STUDY.protocol.kernel).width == np.median(squares or [1])


def test_class_weights_leave_no_intercept_in_a_mirrored_logistic_fit():
    rules = STUDY.protocol.logistic
    slope, intercept = LogisticLoss(np.array([[1.0], [-1], [-1]]), np.array([1, 0, 0]), rules).optimum()
    assert intercept == pytest.approx(0, abs=1e-9)
    assert rules.penalty * slope == pytest.approx(1 / (1 + np.exp(slope)))


@pytest.mark.parametrize(("rows", "codes"), [(200, set()), (260, {"logistic-fit"})])
def test_a_logistic_fit_must_be_of_the_references_alone(tmp_path, rows, codes):
    optimum = LogisticLoss(ROWS[:rows], ALL_LABELS[:rows], STUDY.protocol.logistic).optimum()
    arrays = {"coefficients": optimum[:-1], "intercept": optimum[-1]}
    findings, scores = confirm(LogisticRanker(REFERENCES, RIDGE, STUDY), tmp_path, LABELS, OTHERS, arrays)
    assert {finding.code for finding in findings} == codes
    assert scores.replayed == pytest.approx(ROWS @ optimum[:-1] + optimum[-1])


def test_rows_without_a_given_score_come_just_below_the_rest():
    assert missing_last(np.array([3, np.nan, 1])).tolist() == [3, 1 - 2**-53, 1]
    assert missing_last(np.array([np.nan, 0])).tolist() == [-5e-324, 0]


@pytest.mark.parametrize(("rows", "kind"), [(2000, KernelRanker), (2001, LandmarkRanker)])
def test_landmarks_begin_past_2000_references(rows, kind):
    method = SimpleNamespace(ranker="kernel", ridge=1)
    assert type(ranker_for(method, references_of(np.zeros((rows, 1))), STUDY)) is kind


def solve_landmarks(design=DESIGN, labels=LABELS, centres=FIRST, ridge=RIDGE, balanced=True, jitter=1e-4):
    """U12 as it is written: the saved arrays, the kernel about the centres, and M."""
    width = np.median(pdist(design[centres], "sqeuclidean"))

    def k(rows):
        return np.exp(-cdist(rows, design[centres], "sqeuclidean") / (2 * width))

    n, m = k(design), k(design[centres]) + jitter * np.eye(len(centres))
    w = np.diag([len(labels) / (2 * np.sum(labels == label)) if balanced else 1 for label in labels])
    alpha = np.linalg.solve(n.T @ w @ n + ridge * m, n.T @ w @ (2.0 * labels - 1))
    return {"width": width, "alpha": alpha}, k, m, n.T @ w @ n + ridge * m


def confirm_landmarks(folder, arrays):
    findings, scores = confirm(LandmarkRanker(REFERENCES, RIDGE, FEW_LANDMARKS), folder, LABELS, OTHERS, arrays)
    return [finding.code for finding in findings], scores


@pytest.mark.parametrize("block", [1, 7 * CENTRES, 10**6])
def test_the_exact_landmark_solution_is_confirmed_in_blocks_of_any_size(tmp_path, monkeypatch, block):
    monkeypatch.setattr(kernel, "BLOCK_VALUES", block)
    arrays, k, *_ = solve_landmarks()
    codes, scores = confirm_landmarks(tmp_path, arrays)
    assert codes == []
    assert scores.replayed == pytest.approx(k(ROWS) @ arrays["alpha"], abs=1e-10)


WRONG_LANDMARKS = {
    "shuffled labels": {"labels": np.random.default_rng(0).permutation(LABELS)},
    "one wrong label": {"labels": np.append(LABELS[:-1], 1 - LABELS[-1])},
    "a held-out row in training": {"design": ROWS[:201], "labels": ALL_LABELS[:201]},
    "a dropped column": {"design": DESIGN[:, :2]},
    "the first rows as centres": {"centres": list(range(CENTRES))},
    "one other centre": {"centres": sorted(IN_HASH_ORDER[1 : CENTRES + 1])},
    "centres left in hash order": {"centres": IN_HASH_ORDER[:CENTRES]},
    "another ridge": {"ridge": RIDGE * 1.01},
    "no class weights": {"balanced": False},
    "no jitter": {"jitter": 0},
}


@pytest.mark.parametrize("fault", WRONG_LANDMARKS)
def test_landmarks_fitted_in_another_way_are_a_finding(tmp_path, fault):
    assert "kernel-fit" in confirm_landmarks(tmp_path, solve_landmarks(**WRONG_LANDMARKS[fault])[0])[0]


@pytest.mark.parametrize(
    ("array", "change", "code"),
    [
        ("alpha", lambda alpha: alpha + 1e-5 * (np.arange(CENTRES) == 4), "kernel-fit"),
        ("alpha", lambda alpha: alpha[:-1], "kernel-fit"),
        ("alpha", lambda alpha: np.full(CENTRES, 1e308), "kernel-fit"),
        ("width", lambda width: width + 1e-6, "kernel-width"),
    ],
)
def test_an_altered_landmark_array_is_a_finding(tmp_path, array, change, code):
    arrays = solve_landmarks()[0]
    assert confirm_landmarks(tmp_path, arrays | {array: change(arrays[array])})[0] == [code]


@pytest.mark.parametrize(("share", "codes"), [(0.99, []), (1.01, ["kernel-fit"])])
def test_both_sides_of_the_landmark_tolerance(tmp_path, share, codes):
    arrays, _, m, system = solve_landmarks()
    residual = m[0] / np.sqrt(m[0, 0]) * RIDGE * share * STUDY.tolerances.landmark_score  # its bound is that share
    arrays["alpha"] -= np.linalg.solve(system, residual)
    assert confirm_landmarks(tmp_path, arrays)[0] == codes


def test_no_score_is_further_off_than_the_bound():
    _, k, m, system = solve_landmarks()
    residuals = np.column_stack([np.random.default_rng(1).normal(size=(CENTRES, 50)), k(3 * OTHERS).T])
    errors = np.abs(k(np.vstack([ROWS, 3 * OTHERS])) @ np.linalg.solve(system, residuals)).max(axis=0)
    assert (errors <= score_bounds(residuals, m, RIDGE)).all()
