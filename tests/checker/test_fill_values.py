"""Both sides of each rule on useless features, fill values and placeholders (L7 to L9, A10)."""

from collections import Counter

import numpy as np
import pytest

from checker.cohorts import rebuild, refused, table_of
from viewrank_check.rebuild.molecular import refuse_foreign_flags
from viewrank_check.rebuild.own.fill_values import Forms, suspect_numbers
from viewrank_check.spec.study import load_study
from viewrank_check.spec.values import plain_form

MAGNITUDES = np.linspace(14.25, 19.75, 21).tolist()
COUNTS = list(range(1, 22))
AROUND_99 = np.linspace(90.25, 110.75, 20).tolist()


@pytest.mark.parametrize(
    ("value", "suspect", "innocent"),
    [
        (99, [99, 0, -1], [99, 98]),
        (99, [99, 49.4], [99, 49.5]),
        (99, [99, 99, *COUNTS], [99, *COUNTS]),
        (999, [999, *COUNTS], [998, *COUNTS]),
        (-9, [-9, 0.5], [9, 0.5]),
        (float(np.float32(99.99)), [np.float32(99.99), 0.5], [99.98, 0.5]),
        (1e20, [1e20, 0.5], [1e39, 0.5]),
        (2**31 - 1, [2**31 - 1, 0.5], [2**30, 0.5]),
        (99, [99] * 11 + AROUND_99, [99] * 10 + AROUND_99),
        (99, [99] * 11 + AROUND_99, [99] * 11 + AROUND_99[1:]),
        (-1, [-1, -1, *MAGNITUDES[:10]], [-1, -1, *MAGNITUDES[:9]]),
        (-1, [-1, -1, -0.09, *MAGNITUDES], [-1, -1, -0.1, *MAGNITUDES]),
        (-1, [-1, -1, 0, *COUNTS], [-1, -1, 0, 0, *COUNTS]),
        (0, [0, 0, *MAGNITUDES], [0, *MAGNITUDES]),
        (0, [0, 0, *range(11, 31)], [0, 0, *range(10, 30)]),
        (30, [30] * 5 + MAGNITUDES, [30] * 4 + MAGNITUDES),
        (8.7, [8.7] * 6 + MAGNITUDES, [8.75] * 6 + MAGNITUDES),
        (-50, [-50] * 6 + COUNTS, [50] * 6 + COUNTS),
    ],
)
def test_a_number_is_suspect_on_one_side_of_each_line(value, suspect, innocent):
    assert suspect_numbers(np.array(suspect, float), []).tolist() == [value]
    assert not len(suspect_numbers(np.array(suspect, float), [value]))
    assert not len(suspect_numbers(np.array(innocent, float), []))


def forms(*cells):
    counts = Counter(map(plain_form, cells))
    return Forms(list(counts), np.repeat(np.arange(len(counts)), list(counts.values())))


@pytest.mark.parametrize(
    ("value", "doubtful", "innocent"),
    [
        ("no data", ["No Data"] * 2, ["No Data", "a", "a"]),
        ("**", ["**"] * 2, ["*a"] * 2),
        (99, [99, 99, 49], [99, 99, 49.5]),
        (-99, [-99, -99, 500, -1], [-99, -99, 500, -2]),
        (-1, [-1, -1, -999], [-1, -1, -2]),
        (0, [0, 0, 0, 1], [0, 0, 1]),
    ],
)
def test_a_placeholder_may_not_link_rows(value, doubtful, innocent):
    assert forms(*doubtful).as_keys() == forms(*doubtful).as_groups(1000) == [plain_form(value)]
    assert forms(*innocent).as_keys() == []


def test_one_group_may_not_dwarf_the_rest():
    assert forms(*"a" * 20, *"bbb").as_groups(199) == ["a"]
    for a, b, requested in ((20, 3, 200), (20, 4, 199), (19, 3, 30)):
        assert forms(*"a" * a, *"b" * b).as_groups(requested) == []


def test_minus_one_is_a_label_only_if_it_is_the_one_negative():
    assert (forms(-1, 0).as_labels(), forms(-1, -1).as_labels(), forms(-1, -2).as_labels()) == ([-1], [], [])


@pytest.mark.parametrize(
    ("spec", "remedy", "clause"),
    [
        ('table.views.b = [{ name = "n", value = "x - y"%s }]', ', where = "y < 50"', "L8"),
        ('table.views.b = [{ column = "y"%s }]', ", missing_values = [99]", "L8"),
        ('table.views.b = [{ column = "y"%s }]', ", real_values = [99]", "L8"),
        ('table.label = { positive_if = "y > 2", negative_if = "y < 2"%s }', ", missing_values = [99]", "L8"),
        ('table.label = { column = "word", positive = ["a"], negative = "other"%s }', ', real_values = ["TBD"]', "L9"),
        (
            "table.label = { positive_if = \"word == 'a'\", negative_if = \"word != 'a'%s\" }",
            " and word != 'tbd'",
            "L9",
        ),
        ('table.groups = [{ column = "word"%s }]', ', missing_values = ["tbd"]', "L9"),
        ('join.other = { key = "key", on = "word"%s }', ', real_keys = ["tbd"]', "L9"),
        ('table.views.b = [{ name = "n", value = "x * 1e-8%s" }]', " * 2", "L7"),
        ('table.views.b = [{ name = "n", value = "ln(-x%s)" }]', " + 1", "L7"),
    ],
)
def test_a_run_is_refused_until_its_spec_says_what_is_meant(tmp_path, spec, remedy, clause):
    table = table_of(y=[1.5, 2.5, 3.5, 99], word=["a", "b", "tbd", "tbd"], x=[0.5, 0.75, 1.25, 1.5])
    joins = {"other": {"key": ["tbd"]}} if "join" in spec else {}
    with refused(clause):
        rebuild(tmp_path, spec % "", table, **joins)
    assert len(rebuild(tmp_path, spec % remedy, table, **joins)[1].labels) == 4


def test_scores_and_a_vectors_narrow_element_are_let_be(tmp_path):
    spec = 'table.views.b = ["v"]\ncandidate = { scores = "s", trained_on = "n" }\n'
    spec += 'baselines.old = { scores = "t", trained_on = "n" }'
    table = table_of(v=[[1e-12, 0.5], [3e-12, 1.5]], s=[1e-12, 3e-12], t=[0.5, 9999])
    assert rebuild(tmp_path, spec, table)[1].features.shape == (2, 5)
    with refused("L7"):
        rebuild(tmp_path, spec, table | {"v": [[1e-12, 0.5], [3e-12, 0.5]]})


@pytest.mark.parametrize(
    ("foreign", "allowed"),
    [
        (["Y", "N", "1.0"], ["Y", "N", "2.0"]),
        (["D"] * 10 + [None] * 20, ["D"] * 9),
        (["D"] * 10 + ["N"] * 9, ["D"] * 10 + ["N"] * 9 + ["M"]),
        (["D"] * 10, ["*"] * 10),
    ],
)
def test_detection_flags_in_another_notation_are_refused(foreign, allowed):
    rules = load_study(None).protocol.catalogues.molecular
    refuse_foreign_flags("DSIO", allowed, rules)
    with refused("A10"):
        refuse_foreign_flags("DSIO", foreign, rules)
