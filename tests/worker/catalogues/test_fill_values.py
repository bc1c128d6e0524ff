"""Labels, groups, and what stands for "no value" among them and among features."""

import re

import numpy as np
import pytest

from own_tables import features, opened, spec_text, table_of
from viewrank.cohort import fill_values
from viewrank.cohort.fill_values import suspect_numbers
from viewrank.errors import InputError

RANDOM = np.random.default_rng(0)
MAGNITUDES, COLOURS, FLUXES = RANDOM.normal(20, 1.5, 500), RANDOM.normal(0, 1, 500), RANDOM.lognormal(6, 2, 500)
COUNTS = RANDOM.geometric(0.15, 500).astype(float)
OTHER = 'column = "kind"\npositive = ["NS"]\nnegative = "other"'
CONDITIONS = 'positive_if = "z > 4"\nnegative_if = "z <= 4"'


def remedies(refused):
    """The two lines of the spec that a refusal offers."""
    with pytest.raises(InputError, match="If it is a real value") as raised:
        refused()
    return re.findall(r"(?m)^    (.*)$", str(raised.value))


@pytest.mark.parametrize(
    ("honest", "fills", "rows"),
    [
        (MAGNITUDES, [99], 1), (MAGNITUDES, [-99, 99.999], 3), (MAGNITUDES, [0], 2), (MAGNITUDES, [-1, 0], 900),
        (MAGNITUDES, [float(np.float32(-99.9))], 1), (MAGNITUDES, [1e20], 1), (MAGNITUDES, [-9.99999488e8], 5),
        (MAGNITUDES, [88], 9), (-MAGNITUDES, [0], 50), (COLOURS, [-9], 2), (COLOURS, [9.999], 1), (COLOURS, [-88.8], 5),
        (FLUXES, [-9999], 1), (FLUXES, [-1], 2), (FLUXES, [999], 20), (300 * COLOURS, [-99], 20),
        (COUNTS, [-32768], 1), (COUNTS, [-1], 200), (np.array([0.0, 1.0]), [99], 2), (np.empty(0), [-9999], 9),
    ],
)  # fmt: skip
def test_fill_values_are_found_and_can_be_called_real(honest, fills, rows):
    values = np.r_[honest, np.repeat(fills, rows)]
    assert suspect_numbers(values) == dict.fromkeys(fills, rows)
    assert not suspect_numbers(values, fills)


def test_the_quick_look_never_hides_a_suspect(monkeypatch):
    random, odd = np.random.default_rng(0), [0, -1, -9, 9.99, 99, 88, -8, 8, 1e39, -1e39]
    columns = [
        np.r_[random.normal(*spread, 40).round(digits), np.repeat(random.choice(odd, 2), random.integers(0, 7, 2))]
        for spread in [(0, 1), (5, 0.3), (-4, 0.3), (20, 1)]
        for digits in [0, 2] * 50
    ]
    quickly = list(map(suspect_numbers, columns))
    assert sum(map(bool, quickly)) > 100 and sum(not fill_values._could_be_suspect(own) for own in columns) > 10
    monkeypatch.setattr(fill_values, "_could_be_suspect", lambda _: True)
    assert list(map(suspect_numbers, columns)) == quickly


@pytest.mark.parametrize("size", [30, 300, 10_000])
def test_honest_columns_are_never_suspect(size):
    for seed in range(20):
        random = np.random.default_rng(seed)
        normal, often = random.normal(size=size), random.random(size) < 0.6
        honest = {
            "counts": random.poisson(0.3, size),
            "long-tailed counts": random.negative_binomial(1, 0.02, size),
            "flags": often,
            "signs": random.integers(-1, 2, size),
            "bits": (random.random((size, 12)) < 0.05) @ 4 ** np.arange(12),
            "rounded": (4 + 2 * normal).round(),
            "rounded velocities": (100 * normal).round(),
            "percentages": random.integers(0, 101, size),
            "exposures": random.choice([30, 60, 100, 1000], size),
            "rectified": normal.clip(0),
            "mostly zero": np.where(often, 0, np.exp(normal)),
            "saturated": (2 * normal).clip(-1, 1),
            "a detection limit": (20 + normal).clip(max=20.5).round(2),
            "masses in grams": 1e33 * np.exp(normal),
            "luminosities": 1e44 * np.exp(normal),
            "a shared counterpart": np.repeat(np.exp(3 * normal), 2),
        }
        assert not {name: found for name, values in honest.items() if (found := suspect_numbers(values.astype(float)))}


def test_a_fill_value_in_a_feature_is_refused_with_lines_that_settle_it(tmp_path):
    def measured(fill, **keys):
        return features(opened(tmp_path, spec_text(**keys), table=table_of(x=[fill, fill, *MAGNITUDES[:40]])))["x"][0]

    assert [measured(-9999, table=line) for line in remedies(lambda: measured(-9999))] == ["absent", -9999]
    assert [measured(0, views=f"a = [{line}]") for line in remedies(lambda: measured(0))] == ["absent", 0]
    assert measured(99, views='a = [{ column = "x", where = "x < 90" }]') == "failed_quality"
    assert remedies(lambda: measured(-99, views='a = [{ name = "x", value = "ra", where = "x < 30" }]'))


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ('{ column = "x", transform = "log10" }', "logarithm already"),
        ('{ column = "x", where = "x > 0" }', "fails its `where`"),
        ('{ column = "x", missing_values = [-0.5, -0.7] }', "one of `missing_values`"),
    ],
)
def test_a_feature_that_is_missing_in_every_row_is_refused(tmp_path, entry, why):
    with pytest.raises(InputError, match=f"feature `x` of view `a` is missing in every row.*{why}"):
        opened(tmp_path, spec_text(f"a = [{entry}]"), table=table_of(x=[-0.5, -0.7])).measure()


def groups(tmp_path, clouds, entry='"cloud"'):
    source = opened(tmp_path, spec_text(table=f"groups = [{entry}]"), table=table_of(cloud=clouds))
    return source.population.splits.group.tolist()


def test_groups_are_alike_in_any_spelling_and_a_dash_is_none(tmp_path):
    clouds = ["Orion", " ORION", "1", "1.0", "-", "-", "None", "None", 2**60, 2**60 + 1, 0, 0]
    assert groups(tmp_path, clouds) == [0, 0, 2, 2, 4, 5, 6, 7, 8, 9, 10, 10]


@pytest.mark.parametrize(
    ("placeholder", "rows"),
    [("Unknown", 2), ("*", 2), ("n.d.", 2), (-1, 2), (-999, 2), (9999, 2), (0, 5), ("field", 20)],
)
def test_a_placeholder_group_is_refused_with_lines_that_settle_it(tmp_path, placeholder, rows):
    clouds = [placeholder] * rows + [1, 1, 2, 2]
    lines = remedies(lambda: groups(tmp_path, clouds))
    assert [groups(tmp_path, clouds, line)[1] for line in lines] == [1, 0]


def test_a_placeholder_key_is_refused_with_lines_that_settle_it(tmp_path):
    def joined(line=""):
        text = spec_text('a = ["j.y"]', more=f'[join.j]\nkey = "k"\non = "host"\n{line}')
        return features(opened(tmp_path, text, table=table_of(host=[-1, -1, 3]), j={"k": [-1, 3], "y": [5, 6]}))["j.y"]

    assert list(map(joined, remedies(joined))) == [["absent", "absent", 6], [5, 5, 6]]


def labels(tmp_path, label, **columns):
    return opened(tmp_path, spec_text(label=label), table=table_of(**columns)).labels().tolist()


def test_listed_labels_other_and_conditions(tmp_path):
    listed = 'column = "kind"\npositive = [1, "yes"]\nnegative = [false]'
    assert labels(tmp_path, listed, kind=["TRUE", "1.0", " Yes", "0", "False", "maybe", ""]) == [1, 1, 1, 0, 0, -1, -1]
    assert labels(tmp_path, OTHER, kind=["ns", "AGN", "no", "", "NaN", -999]) == [1, 0, 0, -1, -1, -1]
    assert labels(tmp_path, OTHER.replace('"NS"', "1"), kind=[1, -1]) == [1, 0]
    assert labels(tmp_path, CONDITIONS, z=[4.01, 4, "", -999]) == [1, 0, -1, -1]
    assert labels(tmp_path, CONDITIONS.replace("z <= 4", "0 < z <= 4"), z=[5, 1, -9999]) == [1, 0, -1]


@pytest.mark.parametrize(
    ("label", "columns"),
    [
        *((OTHER, {"kind": [cell, "NS", "AGN"]}) for cell in ("-", "?", "Unclassified", "none", -99, -1)),
        (CONDITIONS, {"z": [-9.99, 5.1, 1.2]}),
        ("positive_if = \"kind == 'NS'\"\nnegative_if = \"kind != 'NS'\"", {"kind": ["unknown", "NS", "AGN"]}),
    ],
)
def test_a_fill_value_is_never_taken_for_a_negative(tmp_path, label, columns):
    lines = remedies(lambda: labels(tmp_path, label, **columns))
    assert [labels(tmp_path, f"{label}\n{line}", **columns) for line in lines] == [[-1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("label", "columns", "complaint"),
    [
        (OTHER, {"kind": ["AGN", "Neutron star"]}, r"no row matches `positive = \[\"NS\"\]`.*'AGN', 'Neutron star'"),
        (OTHER, {"kind": ["NS", ""]}, 'no row matches `negative = "other"`'),
        (CONDITIONS, {"z": [1, 2]}, "no row meets `positive_if"),
        (CONDITIONS.replace("> 4", ">= 4"), {"z": [1, 4, 5]}, "such as 'r0001', meet both"),
        (OTHER + '\npositive_if = "z > 4"', {"z": [1]}, "give either"),
    ],
)
def test_a_label_that_cannot_be_meant_is_refused(tmp_path, label, columns, complaint):
    with pytest.raises(InputError, match=complaint):
        labels(tmp_path, label, **columns)


def test_rows_are_in_order_of_id_and_blank_ones_are_skipped(tmp_path):
    table = {"ID": ["b", "", "a"], "RA": [83.633, "", 10], "Dec": [22.0145, "", 60], "kind": [1, "", 0], "x": [1, 2, 3]}
    source = opened(tmp_path, spec_text(), table=table)
    assert (source.population.ids, source.labels().tolist(), features(source)["x"]) == (["a", "b"], [0, 1], [3, 1])
    assert source.population.coordinates["glon"][1] == pytest.approx(184.5575, abs=1e-3)  # the Crab
    with pytest.raises(InputError, match="'7' is a duplicate, in data rows 1 and 3"):
        opened(tmp_path, spec_text(), table=table_of(id=[7, 8, "7.0"]))
    with pytest.raises(InputError, match=r"missing column `xx` \(did you mean `xxx`"):
        opened(tmp_path, spec_text(table='forbidden = ["xx"]'), table=table_of(xxx=[1, 2]))
