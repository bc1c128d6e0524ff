"""Reads the shipped specs, lays a user's spec over them, and says which study the result is (S1 to S4, U1)."""

import hashlib
import json
import re
import tomllib
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from viewrank.errors import InputError, suggestion
from viewrank.records import Format
from viewrank.spec.cohort_plan import checked_views
from viewrank.spec.own_study import Loosened, loosened, with_own_methods, with_views
from viewrank.spec.protocol import Gates, Protocol, Seeds
from viewrank.spec.settings import UNLIMITED, Artifacts, Budgets, Columns, Published, Tolerances
from viewrank.spec.table_study import View

_PACKAGE = Path(__file__).parent.parent
# A wheel has the specs inside the package; a checkout has them beside `worker/`.
SHIPPED = (_PACKAGE if (_PACKAGE / "shared_specs").is_dir() else _PACKAGE.parent.parent) / "shared_specs"
_COMMON = {"protocol": "protocol.toml", "published": "published.toml", "columns": "columns.v2.toml"}
FILES = {
    1: _COMMON | {name: f"{name}.v1.toml" for name in ("artifacts", "budgets", "tolerances")},
    2: _COMMON | {name: f"{name}.v2.toml" for name in ("artifacts", "tolerances", "study")},
}
_LEAST_DRAWS = 1000
USER_SPEC = "study.toml"

# What a user may set: a whole key (None), or these keys within it.
_OPEN: dict[str, tuple[str, ...] | None] = {
    "name": None,
    "question": None,
    "table": None,
    "join": None,
    "candidate": None,
    "baselines": None,
    "budgets": None,
    "splits": ("tile_width_deg", "folds", "buffer_deg", "healpix_order"),
    "gates": Gates.__struct_fields__,
    "seeds": Seeds.__struct_fields__,
    "embedding": ("rank",),
    "review": ("fraction",),
    "bootstrap": ("draws",),
    "ablation": ("methods",),
}

Document = dict[str, Any]


class Spec(msgspec.Struct, frozen=True):
    """Everything that fixes a run besides its inputs."""

    protocol: Protocol
    protocol_sha256: str
    frozen: bool
    columns: Columns
    budgets: Budgets  # in format 2, unlimited but for those that the user set
    registered_budgets: Document
    tolerances: Tolerances
    artifacts: Artifacts
    published: Published
    versions: dict[str, int]
    files: dict[str, bytes]

    def with_views(self, views: tuple[View, ...]) -> Spec:
        return replace(self, protocol=with_views(self.protocol, views)) if self.protocol.format == 2 else self

    def budgets_with(self, values: dict[str, float]) -> Budgets:
        """The keys may be dotted, as in `comparison.seconds`."""
        changes = tomllib.loads("\n".join(f"{key} = {value}" for key, value in values.items()))
        return msgspec.convert(_overlay(msgspec.to_builtins(self.budgets), changes), Budgets)


def load_spec(user_spec: Path | None = None, stored_as: Format | None = None) -> Spec:
    """The frozen study, or the study that `user_spec` makes of it. A stored attempt's is read as its format was."""
    try:
        own = {} if user_spec is None else {USER_SPEC: user_spec.read_bytes()}
        changes = tomllib.loads(own.get(USER_SPEC, b"").decode("utf-8-sig"))
        _refuse_closed_keys(changes)
        spec = _spec(changes, stored_as or (2 if "table" in changes else 1), own)
        if not stored_as:
            _refuse_to_start(spec)
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{user_spec or SHIPPED}: {error}") from None
    return spec


def loosened_settings(protocol: Protocol) -> list[Loosened]:
    return list(loosened(protocol, _typed(_defaults(protocol.format))))


def _spec(changes: Document, form: Format, own_files: dict[str, bytes]) -> Spec:
    shipped = {part: _shipped(name) for part, name in FILES[form].items()}
    columns, set_budgets = _convert(shipped["columns"], Columns), changes.get("budgets", {})
    usual = _without(_shipped(FILES[1]["budgets"]), "version")
    usual = usual if form == 1 else _unlimited(usual) | {"reserve_gib": 0}
    budgets = _convert(_overlay({"own": usual}, {"own": set_budgets})["own"], Budgets, within="budgets")

    merged = _overlay(_defaults(form), _without(changes, "budgets"))
    protocol, digest = _typed(merged), _protocol_hash(merged)
    frozen = digest == _protocol_hash(shipped["protocol"])
    return Spec(
        protocol=protocol if frozen else _own_study(protocol, changes, columns),
        protocol_sha256=digest,
        frozen=frozen,
        columns=columns,
        budgets=budgets,
        registered_budgets=msgspec.to_builtins(budgets) if form == 1 else set_budgets,
        tolerances=_convert(shipped["tolerances"], Tolerances),
        artifacts=_convert(shipped["artifacts"], Artifacts),
        published=_convert(shipped["published"], Published),
        versions={part: own["version"] for part, own in shipped.items() if part not in ("protocol", "published")},
        files={name: (SHIPPED / name).read_bytes() for name in FILES[form].values()} | own_files,
    )


@cache
def _shipped(name: str) -> Document:
    return tomllib.loads((SHIPPED / name).read_text("utf-8"))


def _defaults(form: Format) -> Document:
    frozen = _shipped(FILES[1]["protocol"])
    return (
        frozen if form == 1 else _overlay(_without(frozen, "splits"), _without(_shipped(FILES[2]["study"]), "version"))
    )


def _typed(merged: Document) -> Protocol:
    """Every protocol knows the constants of every rule, though the frozen one uses none of these."""
    general = _shipped(FILES[2]["study"])
    return _convert({name: general[name] for name in ("blocks", "trees", "cautions")} | merged, Protocol)


def _without(document: Document, key: str) -> Document:
    return {name: value for name, value in document.items() if name != key}


def _unlimited(budgets: Document) -> Document:
    return {key: _unlimited(value) if isinstance(value, dict) else UNLIMITED for key, value in budgets.items()}


def _refuse_closed_keys(changes: Document) -> None:
    if "table" not in changes and (needing := [key for key in ("join", "candidate", "baselines") if key in changes]):
        raise InputError(f"[{needing[0]}] needs a [table] to go with.")
    for key, value in changes.items():
        if key not in _OPEN:
            raise InputError(f"a study spec cannot set `{key}`{suggestion(key, _OPEN)}. It can set {', '.join(_OPEN)}.")
        allowed = _OPEN[key]
        if allowed and isinstance(value, dict) and (closed := [inner for inner in value if inner not in allowed]):
            raise InputError(
                f"a study spec cannot set `{key}.{closed[0]}`{suggestion(closed[0], allowed)}. "
                f"Under [{key}] it can set {', '.join(allowed)}."
            )


def _overlay(base: Document, changes: Document) -> Document:
    return base | {
        key: _overlay(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _convert[T](document: object, shape: type[T], within: str = "") -> T:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        key = (within + "".join(re.findall(r"`\$(.*?)`", place))).lstrip(".")
        if "matching regex" in problem and key.endswith("equinox"):
            problem = 'write "ICRS", or an equinox such as "J2000" or "B1950"'
        elif "matching regex" in problem:
            problem = "a name is lower-case letters, digits and _, starting with a letter but not with all_"
        raise InputError(f"`{key}`: {problem}" if key else problem) from None


def _protocol_hash(merged: Document) -> str:
    if "table" in merged:  # sorting the keys would lose the order of the views
        merged = merged | {"table": merged["table"] | {"views": list(merged["table"]["views"].items())}}
    if "baselines" in merged:
        merged = merged | {"baselines": list(merged["baselines"].items())}
    return hashlib.sha256(json.dumps(merged, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _refuse_to_start(spec: Spec) -> None:
    protocol, reserved = spec.protocol, _shipped(FILES[1]["protocol"])["name"]
    if not spec.frozen and _letters(protocol.name) == _letters(reserved):
        raise InputError(f'this spec is not the frozen study, so it cannot be named like "{reserved}". Rename it.')
    if protocol.bootstrap.draws < _LEAST_DRAWS:
        raise InputError(
            f"`bootstrap.draws` is {protocol.bootstrap.draws}, too few for a 95% interval. "
            f"Set at least {_LEAST_DRAWS}, or leave it out."
        )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _own_study(protocol: Protocol, changes: Document, columns: Columns) -> Protocol:
    protocol = replace(protocol, name=changes.get("name", "unnamed-study"))
    if own := protocol.own_data:
        caveats = tuple(caveat for caveat in protocol.caveats if not caveat.catalogues_only)
        protocol = replace(protocol, label_role=own.table.label.role, caveats=caveats)
        protocol = with_views(protocol, checked_views(own, columns.null_tokens))
        protocol = with_own_methods(protocol, own, keep_ablation="methods" in changes.get("ablation", {}))
    if protocol.format == 1 and protocol.gates.min_retained_draws > protocol.bootstrap.draws >= _LEAST_DRAWS:
        raise InputError(
            f"`gates.min_retained_draws` is {protocol.gates.min_retained_draws}, which "
            f"{protocol.bootstrap.draws} draws can never reach. Lower it, or raise `bootstrap.draws`."
        )
    _check_methods(protocol, listed="methods" in changes.get("ablation", {}))
    return protocol


def _check_methods(protocol: Protocol, *, listed: bool) -> None:
    name, uses = Counter(method.name for method in protocol.methods).most_common(1)[0]
    if uses > 1:
        raise InputError(f"two methods are named `{name}`. Rename one, or the view that it is named after.")
    given = [method.name for method in protocol.methods if method.ranker == "given"]
    known = ["all", "bypass", *(view.name for view in protocol.views if view.name not in given)]
    for method in protocol.ablation.methods if listed else ():
        selectors = method.latent + method.values + method.masks + method.presence
        if method.presence and (protocol.format == 1 or {"all", "bypass"} & set(method.presence)):
            raise InputError(f"method `{method.name}`: `presence` lists views, and needs a [table].")
        for selector in selectors:
            if selector not in known:
                raise InputError(f"method `{method.name}` uses `{selector}`, which is not one of {', '.join(known)}.")
        if not protocol.columns(selectors) or (method.latent and not protocol.columns(method.latent)):
            raise InputError(f"method `{method.name}` has no columns. Name views in `latent`, `values` or `masks`.")
        if method.ranker != "kernel" or method.curves or method.role in ("candidate", "baseline", "diagnostic"):
            raise InputError(
                f"method `{method.name}` is in the ablation, so it uses the kernel ranker, has no curves, "
                "and its role is contrast, more_capacity or less_capacity."
            )
