"""A format-2 spec: its keys, hash and methods (U1 to U3, K1 to K5, V6), and its columns (K6 to K8)."""

import pytest

from checker.cohorts import own_study, rebuild, refused, table_of
from viewrank_check.errors import UsageError
from viewrank_check.rebuild.own.resolved import bypass_features
from viewrank_check.spec.loosened import SkyBlocks, loosened
from viewrank_check.spec.study import load_study

THREE_VIEWS = 'table.views = { main = ["x"], b = ["y"], c = ["z"] }\n'
BY_KEY = 'join.other.key = "name"\n'
CANDIDATE = 'candidate = { embedding = ["e"], trained_on = "nothing" }\n'
FROZEN_NAME = load_study(None).protocol.name
SINGLE_TABLE = """
[table]
id = "n"
longitude = "l"
views.v = ["x"]
label = { column = "k", positive = [1], negative = [0], role = "r" }
"""


def methods(text, **views):
    study = own_study(text)
    names = {recipe.view: [recipe.name] for recipe in study.plan.recipes} | views
    study = study.with_features(names, bypass_features(study.plan, names))
    return ({method.name: method for method in part} for part in (study.comparison_methods, study.ablation_methods))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("splits.folds = 100", "splits.folds = 101"),
        ("splits.healpix_order = 24", "splits.healpix_order = 25"),
        ("splits.buffer_deg = 0", "splits.tile_width_deg = 10"),
        ("bootstrap.draws = 1000", "bootstrap.draws = 999"),
        ("review.fraction = 1", 'review.ties = "hash"'),
        ("gates.min_retained_draws = 5000", "trees.rounds = 100"),
        ('name = "missing views ranking"', 'name = "Missing View_\\uff32anking!"'),
        ('table.groups = ["g"]', 'table.groups = [""]'),
        (BY_KEY, BY_KEY + "join.other.radius_arcsec = 1"),
        (BY_KEY, 'join.table.key = "name"'),
        ('join.j = { ra = "a", dec = "d", radius_arcsec = 3600 }', 'join.j = { ra = "a", radius_arcsec = 1 }'),
        (CANDIDATE, CANDIDATE + 'table.views.embedding = ["y"]'),
        (CANDIDATE, 'candidate = { scores = "s", trained_on = "n", ranker = "trees" }'),
        ('baselines.old = { scores = "s", trained_on = "n" }', 'baselines.trees = { scores = "s", trained_on = "n" }'),
        ('table.views.b = [{ name = "n", value = "y" }]', 'table.views.b = [{ value = "y" }]'),
        ('table.views.b = [{ name = "n", value = "y" }]', 'table.views.b = [{ name = "n", value = "1 + 1" }]'),
        ('table.views.b = [{ column = "y", where = "y > 0" }]', 'table.views.b = [{ column = "y", where = "y" }]'),
        (
            'table.label = { column = "k", positive = [true], negative = ["0.0"] }',
            'table.label = { column = "k", positive = [true], negative = ["1.0"] }',
        ),
        (
            'table.label = { column = "k", positive = ["none"], negative = "other" }',
            'table.label = { column = "k", positive = ["N/A"], negative = "other" }',
        ),
        (
            CANDIDATE + 'ablation.methods = [{ name = "m", presence = ["embedding"] }]',
            'candidate = { scores = "s", trained_on = "n" }\n'
            'ablation.methods = [{ name = "m", values = ["embedding"] }]',
        ),
    ],
)
def test_a_key_is_held_to_its_range(good, bad):
    assert own_study(good).format == 2
    with pytest.raises(ValueError):
        own_study(bad)


def test_the_attempts_format_decides_how_a_table_is_read(tmp_path):
    spec = tmp_path / "study.toml"
    spec.write_text(SINGLE_TABLE)
    assert [load_study(spec, number).format for number in (1, 2)] == [1, 2]
    spec.write_text(SINGLE_TABLE + '[join.other]\nkey = "n"')
    assert load_study(spec, 2).plan.joins.keys() == {"other"}
    with pytest.raises(UsageError, match="cannot set join"):
        load_study(spec, 1)
    spec.write_text("embedding.rank = 3")
    assert load_study(spec, 2).format == 1


@pytest.mark.parametrize(
    ("text", "formats_that_take_it"),
    [
        ("bootstrap.draws = 1000", (1, 2)),
        ("bootstrap.draws = 999", (1,)),
        (f'name = "{FROZEN_NAME}2"', (1, 2)),
        (f'name = "{FROZEN_NAME}"', ()),
        (f'name = "{FROZEN_NAME.upper()}"', (1,)),
        (f'name = " {" ".join(FROZEN_NAME)} "', (1,)),
    ],
)
def test_few_draws_and_a_name_like_the_frozen_one_pass_only_in_format_1(tmp_path, text, formats_that_take_it):
    """The worker starts neither, but an earlier release did, and its attempts must still be checked (U1)."""
    spec = tmp_path / "study.toml"
    spec.write_text(f"{text}\ngates.min_retained_draws = 1\n{SINGLE_TABLE}")
    for number in (1, 2):
        if number in formats_that_take_it:
            assert load_study(spec, number).format == number
        else:
            with pytest.raises(UsageError, match=r"only the frozen study|>= 1000.*bootstrap\.draws"):
                load_study(spec, number)


def test_the_hash_has_the_order_of_views_and_rivals_but_no_budget():
    for one, other in (
        ('table.views.b = ["y"]\n', 'table.views.c = ["z"]\n'),
        ('baselines.b = { scores = "y", trained_on = "n" }\n', 'baselines.c = { scores = "z", trained_on = "n" }\n'),
    ):
        assert own_study(one + other).sha256 != own_study(other + one).sha256
    assert own_study("budgets.memory_mib = 300").sha256 == own_study().sha256 != own_study("embedding.rank = 5").sha256


def test_the_baselines_never_see_an_owned_view():
    rival = 'baselines.old = { scores = "s", trained_on = "the past" }\n'
    comparison, _ = methods(THREE_VIEWS + CANDIDATE + rival + 'table.bypass = ["Y"]', embedding=["e[0]", "e[1]"])
    assert [(m.name, m.values, m.masks, m.presence, m.ranker, m.curves) for m in comparison.values()] == [
        ("embedding", (1, 3, 4), (1,), ((3, 4),), "kernel", True),
        ("linear", (0, 1, 2), (0, 1, 2), (), "logistic", False),
        ("nonlinear", (0, 1, 2), (0, 1, 2), (), "kernel", True),
        ("trees", (0, 1, 2), (), (), "trees", False),
        ("without_embedding", (1,), (1,), (), "kernel", False),
        ("old", (5,), (), (), "given", False),
    ]
    assert [method.trained_on for method in comparison.values()] == ["nothing", None, None, None, None, "the past"]


@pytest.mark.parametrize(
    ("candidate", "masks", "ranker"),
    [
        ("", (0, 1, 2), "kernel"),
        ('candidate = { embedding = ["e"], ranker = "trees", trained_on = "n" }', (), "trees"),
        ('candidate = { scores = "e", trained_on = "n" }', (0,), "kernel"),
    ],
)
def test_without_embedding_mirrors_the_candidate(candidate, masks, ranker):
    comparison, _ = methods(THREE_VIEWS + 'table.bypass = ["x"]\n' + candidate)
    method = comparison["without_embedding"]
    assert (method.latent, method.values, method.masks, method.ranker) == ((), (0,), masks, ranker)


def test_the_ablation_follows_the_candidate():
    by_view = ["availability", "only_main", "only_b", "only_c", "no_main", "no_b", "no_c"]
    _, frozen = methods(THREE_VIEWS)
    assert list(frozen) == ["main_embedding", *by_view, "latent_only", "rank2", "rank12", "ridge01", "ridge10"]
    _, given = methods(THREE_VIEWS + 'candidate = { scores = "e", trained_on = "n" }')
    assert list(given) == by_view
    _, supplied = methods(THREE_VIEWS + CANDIDATE)
    beside = [f"embedding_{word}_{view}" for word in ("with", "without") for view in ("main", "b", "c")]
    assert list(supplied) == [*by_view, *beside, "embedding_with_all", "ridge01", "ridge10"]
    assert (supplied["embedding_without_b"].values, supplied["embedding_without_b"].masks) == ((0, 2, 3), (0, 2))
    assert (supplied["ridge10"].ridge, supplied["ridge10"].role) == (10, "less_capacity")


def test_only_a_join_that_gives_scores_alone_may_be_awaited():
    scores = BY_KEY + 'candidate = { scores = "other.s", trained_on = "n" }\n'
    assert own_study(scores).layouts["other"].may_be_awaited
    for more in ('join.other.on = "y"', 'table.groups = ["other.g"]', 'table.views.b = ["other.y"]'):
        assert not own_study(scores + more).layouts["other"].may_be_awaited


def test_settings_that_ease_support_are_listed_in_order():
    def blocks(count, buffer):
        return SkyBlocks("healpix", "icrs", 3, 7.3, count, buffer, 1.0, standard_count=100, standard_buffer_deg=0.5)

    stricter = "gates = { min_gain = 0.2, min_retained_draws = 1 }\nreview.fraction = 0.5\nseeds.ablation = 1"
    assert loosened(own_study(stricter), blocks(100, 0.5)) == []
    easier = own_study("seeds.comparison = 1\nbootstrap.draws = 1998\ngates = { min_tiles = 5, min_gain = 0.05 }")
    assert [tuple(setting.values()) for setting in loosened(easier, blocks(101, 0.4))] == [
        ("gates.min_gain", 0.05, 0.1),
        ("gates.min_tiles", 5, 6),
        ("bootstrap.draws", 1998, 1999),
        ("seeds.comparison", 1, 20261012),
        ("splits.healpix_order", 3, None),
        ("splits.buffer_deg", 0.4, 0.5),
    ]


def test_vectors_and_patterns_give_features_in_order(tmp_path):
    spec = BY_KEY + 'table.views.b = ["other.*", { name = "second", value = "other.v[1] * 2" }, "a.b"]'
    other = {"W": [1.5, 2.5], "name": ["SIM0001", "SIM0000"], "v": [[1.5, 2.5], [3.5, 4.5]]}
    resolved, cohort, _ = rebuild(tmp_path, spec, table_of(**{"A.B": [7.5, 8.5]}), other=other)
    assert resolved.views == {"main": ["x"], "b": ["other.W", "other.v[0]", "other.v[1]", "second", "a.b"]}
    assert cohort.features.tolist() == [[0.5, 2.5, 3.5, 4.5, 9, 7.5], [1.5, 1.5, 1.5, 2.5, 5, 8.5]]


@pytest.mark.parametrize(
    ("entry", "more", "clause"),
    [
        ('"absent"', "", "K6"),
        ('{ name = "n", value = "v" }', "", "K6"),
        ('{ name = "n", value = "v[2]" }', "", "K6"),
        ('{ name = "n", value = "y[0]" }', "", "E1"),
        ('"y"', 'candidate = { scores = "v", trained_on = "n" }', "K6"),
        ('{ name = "n", column = "y*" }', "", "K7"),
        ('"r*"', "", "K7"),
        ('{ name = "x", column = "y" }', "", "K7"),
        ('{ name = "MASK_X", column = "y" }', "", "K7"),
        ('{ name = "n", value = "( X )" }', "", "K7"),
        ('{ column = "y", transform = "ln" }, { name = "n", value = "ln(y)" }', "", "K7"),
        ('{ name = "n", value = "y", where = "KIND == \'rare\'" }', "", "K8"),
        ('{ name = "n", value = "missing(name)" }', "", "K8"),
        ('{ name = "n", value = "v[0]" }', 'table.forbidden = ["V*"]', "K8"),
        ('"y"', 'table.groups = ["kind"]', "K8"),
        ('"y"', 'table.forbidden = ["dec"]', "K8"),
        ('"y"', 'join.other.on = "kind"', "K8"),
        ('"y"', 'join.other.file = "table_0.parquet"', "K8"),
        ('"other.w"', 'table.label = { positive_if = "matched(other)", negative_if = "x > 1" }', "K8"),
        (
            '{ name = "n", value = "matched(other)" }',
            'table.label = { positive_if = "other.w > 0", negative_if = "y > 2" }',
            "K8",
        ),
    ],
)
def test_a_bad_or_withheld_column_is_refused(tmp_path, entry, more, clause):
    table, other = table_of(y=[1.5, 2.5], v=[[1.5, 2.5], [3.5, 4.5]]), {"name": ["SIM0000"], "w": [1.5]}
    with refused(clause):
        rebuild(tmp_path, f"{BY_KEY}table.views.b = [{entry}]\n{more}", table, other=other)
