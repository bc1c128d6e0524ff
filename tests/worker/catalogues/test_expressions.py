import json
import math
import random

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from own_tables import features, opened, spec_text, table_of
from synthetic import FROZEN
from viewrank.cohort.expressions import Cells
from viewrank.errors import InputError
from viewrank.spec.expressions import parse, references

ABSENT, CENSORED, FAILED = "absent", "censored", "failed_quality"
TABLE = table_of(a=[100, 0, -4, "", -999], e=[0.1, 0.5, "", 0.1, 0.1], flag=["AAA", " aaa", "U", "", "1.0"])
TABLE["B-V"] = [1, 2, 3, 4, "-"]
JOINED = {"k": ["r0000", "r0002"], "y": [10, ""]}
EXPECTED = {
    "log10(a)": [2, CENSORED, CENSORED, ABSENT, ABSENT],
    "sqrt(a)": [10, 0, FAILED, ABSENT, ABSENT],
    "1 / (1 / a)": [100, FAILED, -4, ABSENT, ABSENT],
    "-a ** 2 + abs(a) * 2": [-9800, 0, -8, ABSENT, ABSENT],
    "a ** 0": [1, 1, 1, ABSENT, ABSENT],
    "ln(a) * 0 + e": [0.1, CENSORED, CENSORED, ABSENT, ABSENT],
    "e + 0 * ln(a)": [0.1, CENSORED, ABSENT, ABSENT, ABSENT],
    "`B-V` - j.y": [-9, ABSENT, ABSENT, ABSENT, ABSENT],
    "-5 < a <= 0": [0, 1, 1, ABSENT, ABSENT],
    "a < 1 or e < 0.2": [1, 1, ABSENT, ABSENT, ABSENT],
    "missing(e) or e < 0.2": [1, 0, 1, 1, 1],
    "j.y > 1 and matched(j)": [1, 0, ABSENT, 0, 0],
    "missing(a) + 2 * missing(flag) + 4 * missing(`B-V`) + 8 * missing(ln(a))": [0, 8, 8, 11, 13],
    "flag == 'AAA'": [1, 1, 0, ABSENT, 0],
    "not '1' != flag": [0, 0, 0, ABSENT, 1],
}


def derived(tmp_path, entries):
    return opened(tmp_path, spec_text(f"v = [{entries}]", more='[join.j]\nkey = "k"'), table=TABLE, j=JOINED)


def test_values_and_the_reason_for_every_gap(tmp_path):
    entries = ", ".join(f"{{ name = {json.dumps(text)}, value = {json.dumps(text)} }}" for text in EXPECTED)
    assert features(derived(tmp_path, entries)) == EXPECTED


def test_cuts_own_missing_values_and_the_record_of_what_was_read(tmp_path):
    cut = '{ name = "cut", column = "A", where = "e < 0.2 and flag != \'U\'" }'
    source = derived(tmp_path, cut + ', { column = "a", missing_values = [0], real_values = [-999] }, "j.y"')
    found, measured = features(source), source.measure()
    assert (found["cut"], found["a"]) == ([100, FAILED, ABSENT, ABSENT, ABSENT], [100, ABSENT, -4, ABSENT, -999])
    assert measured.records["features"].features[0].inputs == ["a", "e", "flag as text"]
    ledger = measured.ledgers["inputs"].to_pydict()
    assert list(ledger) == ["designation", "input_a", "input_e", "input_flag as text"]
    assert ledger["input_a"] == [100, 0, -4, None, -999]


@pytest.mark.parametrize(
    ("text", "complaint", "pointed_at"),
    [
        ("a + flg", r"missing column `flg` \(did you mean `flag`", "flg"),
        ("a + jj.y", r"no \[join.jj\]", "jj.y"),
        ("a + log(e)", "the functions are", "log"),
        ("a ^ 2", r"write \*\*", "^"),
        ("a + * e", "out of order", "*"),
        ("a + 2MASS", "backticks", "2MASS"),
        ("a > 1 and e", "a condition is needed", "e"),
        ("a + 'e'", "text can only be compared", "'e'"),
        ("a[0] + 1", "takes no index", "a[0]"),
        ("a + 1e999", "too large", "1e999"),
        ("2 * kind", "is the label's", "kind"),
        ("1 + 1", "reads no column", "1 + 1"),
        ("__import__('os')", "the functions are", "__import__"),
    ],
)
def test_an_error_points_at_its_place(tmp_path, text, complaint, pointed_at):
    with pytest.raises(InputError, match=complaint) as raised:
        derived(tmp_path, f'{{ name = "f", value = {json.dumps(text)} }}')
    *_, shown, caret = str(raised.value).splitlines()
    assert shown[caret.index("^") : len(caret)] == pointed_at


@pytest.mark.parametrize(
    ("fits", "too_much"),
    [("(" * 20 + "a" + ")" * 20, "({})"), ("-" * 199 + "a", "-{}"), ("a" + "**a" * 99, "{}**a"), ("a" * 2000, "{} ")],
    ids=["depth", "signs", "powers", "characters"],
)
def test_both_sides_of_each_limit(fits, too_much):
    assert len(references(parse(fits, "key", []))) == 1
    with pytest.raises(InputError, match="Simplify"):
        parse(too_much.format(fits), "key", [])


def test_any_text_is_parsed_or_refused():
    pieces = (
        "a j.y `b c` 1 .5 2e3 't' \" ` ( ) ( ) + - * / ** < == != and or not missing matched ln j [0] . , \\ # if é \0"
    )
    choices, seeded, parsed = [*pieces.split(), " ", " ", " ", "\n"], random.Random(0), 0
    for _ in range(20_000):
        try:
            parse(seeded.choice(["", " "]).join(seeded.choices(choices, k=seeded.randint(0, 7))), "key", ["j"])
            parsed += 1
        except InputError:
            pass
    assert parsed > 300


def test_arithmetic_is_pythons():
    seeded, values = random.Random(1), {"a": 1.5, "b": -0.25}

    def grown(depth):
        forms = [
            "{} + {}",
            "{} - {}",
            "{} * {}",
            "{} / {}",
            "-{}",
            "({})",
            "asinh({})",
            "({} < {} <= {})",
            "a ** -({})",
        ]
        return seeded.choice(forms).format(*(grown(depth - 1) for _ in range(3))) if depth else seeded.choice("ab2")

    for text in (grown(3) for _ in range(300)):
        tree = parse(text, "key", [])
        numbers = {own: (np.array([values[own.column]]), np.zeros(1, bool)) for own in references(tree)}
        (found,) = Cells(1, FROZEN.reasons, (), {}, numbers).evaluate(tree).values
        try:
            assert found == pytest.approx(float(eval(text, {"asinh": math.asinh}, values)), rel=1e-9, abs=1e-12), text
        except ZeroDivisionError:
            assert math.isnan(found), text


def with_vectors(tmp_path, views, more=""):
    (tmp_path / "data").mkdir(exist_ok=True)
    columns = {"k": ["r0002", "r0000"], "emb": [[1.0, 2.0, 3.0], [4.0, None, 6.0]], "z_b": [7, 8], "z_a": [9, 10]}
    parquet.write_table(pa.table(columns), tmp_path / "data/j.parquet")
    return opened(tmp_path, spec_text(views, more=f'[join.j]\nkey = "k"\n{more}'), table=table_of(3))


def test_vectors_and_patterns_give_many_features_and_each_contender_owns_a_view(tmp_path):
    candidate = '[candidate]\nembedding = [{ name = "e", column = "j.emb", where = "x < 2 or x > 1" }]\n'
    rival = 'trained_on = "a"\n[baselines.rival]\nembedding = ["j.Z_*"]\ntrained_on = "b"'
    source = with_vectors(tmp_path, 'a = ["x", { name = "last", value = "j.emb[2]" }]', candidate + rival)
    assert [(view.name, view.owner) for view in source.views] == [
        ("a", None),
        *[(own, own) for own in ("embedding", "rival")],
    ]
    assert list(features(source).items())[1:] == [
        ("last", [6, ABSENT, 3]),
        ("e[0]", [4, ABSENT, 1]),
        ("e[1]", [ABSENT, ABSENT, 2]),
        ("e[2]", [6, ABSENT, 3]),
        ("j.z_b", [8, ABSENT, 7]),
        ("j.z_a", [10, ABSENT, 9]),
    ]


@pytest.mark.parametrize(
    ("views", "more", "complaint"),
    [
        ('a = ["*"]', "", "`kind` is the label's"),
        ('a = ["KIND"]', "", "`kind` is the label's"),
        ('a = [{ column = "x", where = "kind > 0" }]', "", "`kind` is the label's"),
        ('a = [{ name = "f", value = "2 * ID" }]', "", "`id` is the ID"),
        ('a = [{ name = "f", value = "j.emb + 1" }]', "", "is a vector"),
        ('a = [{ name = "f", value = "j.emb[3]" }]', "", r"to emb\[2\]"),
        ('a = [{ name = "f", column = "j.z_*" }]', "", "a pattern takes no `name`"),
        ('a = ["x"]', '[candidate]\nscores = "j.emb"\ntrained_on = "a"', "is a vector"),
        ('a = ["j.*"]', '[candidate]\nembedding = ["j.emb"]\ntrained_on = "a"', "again in `embedding`"),
        ('a = ["x"]', '[candidate]\nembedding = [{ name = "f", value = "(X)" }]\ntrained_on = "a"', "again in"),
        ('a = ["x"]', '[candidate]\nembedding = ["j.emb"]', "trained_on"),
    ],
)
def test_what_cannot_be_a_feature(tmp_path, views, more, complaint):
    with pytest.raises(InputError, match=complaint):
        with_vectors(tmp_path, views, more)


def test_columns_that_differ_only_in_case_are_two(tmp_path):
    source = opened(tmp_path, spec_text('a = ["KIND"]'), table=table_of(KIND=[5, 6]))
    assert (features(source)["KIND"], source.labels().tolist()) == ([5, 6], [0, 1])
