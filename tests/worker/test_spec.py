import jsonschema
import pyarrow.parquet as parquet
import pytest

from support import read_json
from synthetic import FROZEN, SPEC
from viewrank.errors import InputError
from viewrank.spec import load_spec
from viewrank.spec.loading import SHIPPED

TABLE = """
[table]
id = "name"
longitude = "l"
forbidden = ["secret"]
label = { column = "kind", positive = [1], negative = [0], role = "simulated" }
"""


def loaded(tmp_path, text):
    (tmp_path / "spec.toml").write_text(text)
    return load_spec(tmp_path / "spec.toml")


def test_the_frozen_study_keeps_its_hash():
    """Stored runs are known by it."""
    assert SPEC.protocol_sha256 == "84fef51151e3a6871b1abf8d75e108550fc13146319b3cd853af0e35bbbdd1d9"
    assert ([len(view.features) for view in FROZEN.views], len(FROZEN.methods)) == ([16, 4, 8], 16)


@pytest.mark.parametrize(
    ("text", "frozen"),
    [
        ("# nothing", True),
        ("budgets.memory_mib = 900", True),
        ("splits.folds = 5", True),
        ("gates.min_gain = 0.09", False),
    ],
)
def test_only_a_change_of_protocol_makes_a_new_study(tmp_path, text, frozen):
    spec = loaded(tmp_path, text)
    assert (spec.frozen, spec.protocol_sha256 == SPEC.protocol_sha256, spec.protocol.name == FROZEN.name) == (
        frozen,
    ) * 3


def test_the_order_of_the_views_is_part_of_the_study(tmp_path):
    views = ("views = { a = ['x'], b = ['y'] }", "views = { b = ['y'], a = ['x'] }")
    assert len({loaded(tmp_path, TABLE + text).protocol_sha256 for text in views}) == 2


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("views.a = ['x']\n", "embedding linear nonlinear trees availability latent_only rank2 rank12 ridge01 ridge10"),
        (
            "views = { a = ['x'], b = ['y'], c = ['z'] }\nbypass = ['X']\n[embedding]\nrank = 1",
            "embedding linear nonlinear trees without_embedding a_embedding bypass_only availability "
            "only_a only_b only_c no_a no_b no_c latent_only embedding_no_masks rank2 ridge01 ridge10",
        ),
        (
            "views.a = ['x']\n[[ablation.methods]]\nname = 'mine'\nvalues = ['a']",
            "embedding linear nonlinear trees mine",
        ),
        (
            "views = { a = ['x'], b = ['y'] }\n[candidate]\nembedding = ['e']\ntrained_on = 'x'\n"
            "[baselines.rival]\nscores = 's'\ntrained_on = 'x'",
            "embedding linear nonlinear trees rival availability only_a only_b embedding_with_a embedding_with_b "
            "embedding_with_all ridge01 ridge10",
        ),
        (
            "views.a = ['x']\n[candidate]\nscores = 's'\ntrained_on = 'x'",
            "embedding linear nonlinear trees availability",
        ),
    ],
)
def test_methods_follow_from_the_views_unless_listed(tmp_path, text, names):
    assert [method.name for method in loaded(tmp_path, TABLE + text).protocol.methods] == names.split()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[split]", r"cannot set `split` \(did you mean `splits`"),
        ("tolerances.kernel_score = 1", "cannot set `tolerances`"),
        ("embedding.iterations = 19", "cannot set `embedding.iterations`"),
        ("budgets.memory = 1", "`budgets`: .*unknown field `memory`"),
        ("splits = 3", "`splits`: Expected `object`"),
        ("splits.folds = 'five'", "`splits.folds`: Expected `int`"),
        ("splits.folds = 1", "`splits.folds`: Expected `int` >= 2"),
        ("splits.folds = 37", "37 folds need as many tiles"),
        ("splits.tile_width_deg = 7", "must divide 360"),
        ("review.fraction = nan", "`review.fraction`"),
        ("bootstrap.draws = 1899", "can never reach"),
        ("bootstrap.draws = 999\ngates.min_retained_draws = 1", "too few for a 95% interval"),
        ("name = ' Missing View ranking'\nseeds.comparison = 1", "Rename it"),
        ("splits.healpix_order = 3", "needs .table."),
        ("candidate.scores = 's'", "needs a .table."),
        ("splits = { healpix_order = 3, tile_width_deg = 10 }" + TABLE + "views.a = ['x']", "does not go with"),
        ("folds 5", "line 1"),
        ("name = 'missing-view-ranking'\nseeds.comparison = 1", "Rename it"),
        ("ablation.methods = [{ name = 'linear', values = ['all'] }]", "two methods are named `linear`"),
        ("ablation.methods = [{ name = 'm', values = ['gas'] }]", "uses `gas`"),
        ("ablation.methods = [{ name = 'm' }]", "has no columns"),
        ("ablation.methods = [{ name = 'm', role = 'baseline', values = ['all'] }]", "is in the ablation"),
        (TABLE + "views.a = ['kind']", "`kind` is the label"),
        (TABLE + "views.a = [{ column = 'secret', transform = 'ln' }]", "`secret` is forbidden"),
        (TABLE + "views = { a = ['x'], b = ['x'] }", "in view `a` and again in `b`"),
        (TABLE + "views.a = ['x', 'mask_x']", "need the name `mask_x`"),
        (TABLE + "views.a = ['mass']\nbypass = ['mas']", "did you mean `mass`"),
        (TABLE + "views.a = ['x']\ngroups = ['kind']", "cannot shape the folds"),
        (TABLE + "views.All = ['x']", "lower-case letters"),
        (TABLE + "views.all = ['x']", "cannot be named `all`"),
        (TABLE + "views.a = [{ column = 'x', transform = 'sqrt' }]", "sqrt"),
        (TABLE.replace("longitude", "ra") + "views.a = ['x']", "both `ra` and `dec`"),
        (TABLE.replace("[0]", "['1.0']") + "views.a = ['x']", "both positive and negative"),
        (TABLE.replace("[0]", "['']") + "views.a = ['x']", "always unknown"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_spec_is_a_clear_error(tmp_path, text, complaint):
    with pytest.raises(InputError, match=f"spec.toml: .*{complaint}"):
        loaded(tmp_path, text)


def test_the_specs_hold_no_code():
    assert {path.suffix for path in SHIPPED.rglob("*.*")} == {".md", ".toml", ".json"}


def test_artifacts_follow_their_schemas(small_run):
    for path in small_run.rglob("*.json"):
        schema = SHIPPED / "schemas" / f"{SPEC.artifacts.json[path.relative_to(small_run).as_posix()]}.v1.json"
        jsonschema.validate(read_json(path), read_json(schema))
    for name, declared in SPEC.artifacts.tables.items():
        schema = parquet.read_schema(small_run / name)
        assert schema.metadata[b"format_version"] == b"1"
        assert {(field.name, str(field.type)) for field in schema} >= {
            (column, kind.rstrip("?")) for column, kind in declared.items() if "<" not in column
        }
