"""Reads the shipped specs, lays a user's spec over them, and says which study the result is (S1 to S4)."""

import hashlib
import json
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from viewrank.errors import InputError, suggestion
from viewrank.spec.own_study import protocol_of_table
from viewrank.spec.protocol import Gates, Protocol, Seeds
from viewrank.spec.settings import Artifacts, Budgets, Columns, Published, Tolerances

_PACKAGE = Path(__file__).parent.parent
# A wheel has the specs inside the package; a checkout has them beside `worker/`.
SHIPPED = (_PACKAGE if (_PACKAGE / "shared_specs").is_dir() else _PACKAGE.parent.parent) / "shared_specs"
FILES = {
    "protocol": "protocol.toml",
    "published": "published.toml",
    "columns": "columns.v1.toml",
    "artifacts": "artifacts.v1.toml",
    "budgets": "budgets.v1.toml",
    "tolerances": "tolerances.v1.toml",
}
USER_SPEC = "study.toml"

# What a user may set: a whole key (None), or these keys within it.
_OPEN: dict[str, tuple[str, ...] | None] = {
    "name": None,
    "question": None,
    "table": None,
    "budgets": None,
    "splits": ("tile_width_deg", "folds", "buffer_deg"),
    "gates": Gates.__struct_fields__,
    "seeds": Seeds.__struct_fields__,
    "embedding": ("rank",),
    "review": ("fraction",),
    "bootstrap": ("draws",),
    "ablation": ("methods",),
}

Document = dict[str, Any]
T = TypeVar("T")


class Spec(msgspec.Struct, frozen=True):
    """Everything that fixes a run besides its inputs."""

    protocol: Protocol
    protocol_sha256: str
    frozen: bool
    columns: Columns
    budgets: Budgets
    tolerances: Tolerances
    artifacts: Artifacts
    published: Published
    versions: dict[str, int]
    files: dict[str, bytes]


def load_spec(user_spec: Path | None = None) -> Spec:
    """The frozen study, or the study that `user_spec` makes of it."""
    files = {name: (SHIPPED / name).read_bytes() for name in FILES.values()}
    shipped = {part: tomllib.loads(files[name].decode()) for part, name in FILES.items()}
    versions = {part: shipped[part]["version"] for part in ("columns", "artifacts", "budgets", "tolerances")}
    del shipped["budgets"]["version"]
    columns = _convert(shipped["columns"], Columns)
    try:
        changes: Document = {}
        if user_spec is not None:
            files[USER_SPEC] = user_spec.read_bytes()
            changes = tomllib.loads(files[USER_SPEC].decode("utf-8-sig"))
            _refuse_closed_keys(changes)
        merged = _overlay(shipped["protocol"] | {"budgets": shipped["budgets"]}, changes)
        budgets = _convert(merged.pop("budgets"), Budgets, within="budgets")
        protocol = _convert(merged, Protocol)
        digest = _protocol_hash(merged)
        frozen = digest == _protocol_hash(shipped["protocol"])
        if not frozen:
            protocol = _own_study(protocol, changes, shipped["protocol"]["name"], columns)
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{user_spec or SHIPPED}: {error}") from None
    return Spec(
        protocol=protocol,
        protocol_sha256=digest,
        frozen=frozen,
        columns=columns,
        budgets=budgets,
        tolerances=_convert(shipped["tolerances"], Tolerances),
        artifacts=_convert(shipped["artifacts"], Artifacts),
        published=_convert(shipped["published"], Published),
        versions=versions,
        files=files,
    )


def _refuse_closed_keys(changes: Document) -> None:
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


def _convert(document: object, shape: type[T], within: str = "") -> T:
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
    return hashlib.sha256(json.dumps(merged, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _own_study(protocol: Protocol, changes: Document, frozen_name: str, columns: Columns) -> Protocol:
    if changes.get("name") == frozen_name:
        raise InputError(f'this spec alters the frozen study, so it cannot be named "{frozen_name}". Rename it.')
    protocol = replace(protocol, name=changes.get("name", "unnamed-study"))
    if protocol.own_data:
        protocol = protocol_of_table(protocol, protocol.own_data, changes, columns.null_tokens)
    if protocol.gates.min_retained_draws > protocol.bootstrap.draws:
        raise InputError(
            f"`gates.min_retained_draws` is {protocol.gates.min_retained_draws}, which "
            f"{protocol.bootstrap.draws} draws can never reach. Lower it, or raise `bootstrap.draws`."
        )
    _check_methods(protocol)
    return protocol


def _check_methods(protocol: Protocol) -> None:
    name, uses = Counter(method.name for method in protocol.methods).most_common(1)[0]
    if uses > 1:
        raise InputError(f"two methods are named `{name}`. Rename one, or the view that it is named after.")
    known = ["all", "bypass", *(view.name for view in protocol.views)]
    for method in protocol.ablation.methods:
        selectors = method.latent + method.values + method.masks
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
