"""Expressions, labels and groups against answers worked out by hand (E1 to E6, L1 to L6)."""

import math

import numpy as np
import pytest

from checker.cohorts import own_study, rebuild, refused, table_of
from viewrank_check.rebuild.own.evaluation import Evaluator, Evidence
from viewrank_check.rebuild.own.readings import Reading
from viewrank_check.rebuild.own.resolved import spelling
from viewrank_check.spec.expressions import columns_in, parse
from viewrank_check.spec.values import plain_form

STUDY = own_study()
REASONS = {code: name for name, code in STUDY.protocol.reasons.items()}
CELLS = {"x": 3, "zero": 0, "gap": None, "fill": -999, "twice": None, "word": "AGN", "dash": "-", "huge": "1e999"}


def value_of(source, where=None):
    """For one row with the `CELLS`, in which `twice` is ambiguous: the value, or the reason why there is none."""
    trees = parse(source, ["near", "far"]), where and parse(where, [])
    readings = {}
    for column in columns_in(*trees):
        cell = CELLS[column.name]
        number = np.nan if cell is None else 0 if column.as_text else cell
        readings[column] = Reading(np.array([number], float), np.flatnonzero([column.name == "twice"]), [str(cell)])
    evidence = Evidence(STUDY, 1, readings, {"near": np.array([True]), "far": np.array([False])})
    with np.errstate(all="ignore"):
        result = Evaluator(evidence, [-999]).feature(*trees)
    return REASONS[result.reasons[0]] if result.missing[0] else result.values[0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("-x ** 2", -9),
        ("2 ** x ** 2", 512),
        ("2 ** -x", 0.125),
        ("10 - x - 2", 5),
        ("36 / x / 2 + 1 * 2", 8),
        ("+-+`x` * (.5e1 + 1.)", -18),
        ("log10(1000) + ln(1) + sqrt(abs(-16))", 7),
        ("asinh(x)", pytest.approx(math.log(3 + math.sqrt(10)))),
        ("1 < x <= 3", 1),
        ("1 < x < 3", 0),
        ("(5 > x) > 2", 0),
        ("x >= 3 or x != 3 and x == 0", 1),
        ("not x > 4 and x > 4", 0),
        ("2 * (x > 1) + matched(near) + matched(far)", 3),
        ("word == ' agn'", 1),
        ('"AGN" != word', 0),
        ("x == '3.0'", 1),
        ("gap + 1", "absent"),
        ("fill", "absent"),
        ("fill != 'a'", "absent"),
        ("twice + gap", "ambiguous"),
        ("gap + twice", "absent"),
        ("gap ** 0", "absent"),
        ("ln(zero) + gap", "censored"),
        ("log10(-x)", "censored"),
        ("1 / (1 / zero)", "failed_quality"),
        ("sqrt(-x)", "failed_quality"),
        ("(-x) ** 0.5", "failed_quality"),
        ("x > 4 > gap", "absent"),
        ("missing(gap) + missing(fill) + missing(dash) + missing(huge) + missing(1 / zero)", 5),
        ("missing(word) + missing(x)", 0),
        ("x > 1 or gap > 1", "absent"),
        ("gap < 1 or missing(gap)", 1),
        ("gap < 1 or missing(x)", "absent"),
        ("not missing(gap) and gap < 1", 0),
        ("matched(far) and gap < 1", 0),
        ("matched(near) and gap < 1", "absent"),
        ("(missing(gap) or x > 1) or gap < 1", "absent"),
    ],
)
def test_an_expression_has_its_value_or_its_reason(source, expected):
    assert value_of(source) == expected


def test_a_cut_comes_after_the_values_own_reason():
    cases = [("x", "x > 2"), ("x", "x > 3"), ("x", "twice > 0"), ("ln(zero)", "x > 3"), ("ln(zero)", "gap > 3")]
    assert [value_of(*case) for case in cases] == [3, "failed_quality", "ambiguous", "censored", "censored"]


@pytest.mark.parametrize(
    "source",
    [
        *("", "x +", "(x", "x)", "x y", "2x", "x > 1and x > 2", "x = 1", "x // 2", "1e999", "``", "and", "x[ 0]"),
        *("exp(x)", "__import__('os')", "nowhere.x", "matched(x)", "matched(`j`)", "1 + not x > 1", "x[1234567890]"),
        *("x and x > 1", "not x", "'a'", "x < 'a'", "x + 1 == 'a'", "x[0] == 'a'", "'a' == 'a'", "x == 'a' == y"),
    ],
)
def test_what_the_grammar_lacks_is_refused(source):
    with pytest.raises(ValueError, match="in the expression"):
        parse(source, ["j"])


@pytest.mark.parametrize(
    ("build", "most"),
    [(lambda n: "x".ljust(n), 2000), (lambda n: "-" * (n - 1) + "x", 200), (lambda n: "(" * n + "x" + ")" * n, 20)],
)
def test_an_expression_is_limited_in_size(build, most):
    assert columns_in(parse(build(most), []))
    with pytest.raises(ValueError, match="over"):
        parse(build(most + 1), [])


def test_inputs_are_spelt_once_each_from_the_left():
    tree = parse("ln + j.`a b`[07] * `j.c` - ln + missing(ln) + `or`", ["j"])
    assert list(map(spelling, columns_in(tree))) == ["ln", "j.`a b`[7]", "`j.c`", "ln as text", "or"]


def test_values_match_as_exact_numbers_or_as_plain_text():
    assert len(set(map(plain_form, [1, 1.0, True, "+1", " TRUE ", "10e-1"]))) == 1
    assert plain_form(0.1) == plain_form(".10") and plain_form(" Ns") == plain_form("NS")
    assert plain_form("4295806720038857601") != plain_form(4295806720038857600)
    assert plain_form("1e100") == plain_form("10e99") and plain_form("1e1000") != plain_form("10e999")


def test_blank_rows_are_skipped_and_the_rest_sorted(tmp_path):
    table = table_of(name=["b", None, "B"], ra=[266.404996, None, 0], dec=[-28.936172, None, 90])
    _, cohort, _ = rebuild(tmp_path, "", table)
    assert (cohort.designations.tolist(), cohort.features[:, 0].tolist()) == (["B", "b"], [2.5, 0.5])
    assert cohort.positions["glat"] == pytest.approx([27.12825, 0], abs=1e-4)  # the pole, and the Galactic centre


@pytest.mark.parametrize("column", [{"name": ["12", "12.0"]}, {"name": ["a", "?"]}, {"dec": [1.0, None]}])
def test_a_repeated_or_null_id_or_position_is_refused(tmp_path, column):
    with refused("L1"):
        rebuild(tmp_path, "", table_of(**column))


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ('column = "kind", positive = ["NS"], negative = [2]', [1, 0, -1, -1, -1]),
        ('column = "kind", positive = ["NS"], negative = "other"', [1, 0, 0, -1, -1]),
        ('column = "kind", positive = [2], negative = "other", missing_values = ["agn", -999]', [0, 1, -1, -1, -1]),
        ("positive_if = \"kind == 'ns'\", negative_if = \"kind != 'ns'\"", [1, 0, 0, -1, -1]),
        ('positive_if = "z > 4", negative_if = "z < 4"', [1, -1, 0, -1, -1]),
    ],
)
def test_what_is_unknown_is_never_negative(tmp_path, label, expected):
    table = table_of(kind=["ns", "2.0", "AGN", None, "-999"], z=[4.5, 4, 3.5, None, -999])
    assert rebuild(tmp_path, f"table.label = {{ {label} }}", table)[1].labels.tolist() == expected


@pytest.mark.parametrize(("positive", "negative", "clause"), [("z > 1", "z < 3", "L4"), ("z > 3", "z < 3", "L5")])
def test_labels_must_be_of_two_kinds_and_apart(tmp_path, positive, negative, clause):
    label = f'table.label = {{ positive_if = "{positive}", negative_if = "{negative}" }}'
    with refused(clause):
        rebuild(tmp_path, label, table_of(z=[0.5, 2.5]))


def test_groups_chain_through_cells_that_match(tmp_path):
    table = table_of(a=["1", "+1", "2", None, "x", "X"], b=[None, "p", "P", None, "q", "r"])
    spec = 'table.groups = [{ column = "a", missing_values = ["x"] }, "b"]'
    assert rebuild(tmp_path, spec, table)[1].splits.group.tolist() == [0, 0, 0, 3, 4, 5]
