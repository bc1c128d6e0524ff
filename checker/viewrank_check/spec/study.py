"""The study that an attempt is held to: the checker's own specs, with the user's laid over them (S1 to S4)."""

import hashlib
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..errors import UsageError
from .columns import Columns
from .protocol import Budgets, MethodRow, Protocol, Tolerances
from .single_table import adapt_to_table

PACKAGE = Path(__file__).resolve().parent.parent
# A built package carries its own copy of the specs; a checkout has them at its root.
SPECS = PACKAGE / "shared_specs" if (PACKAGE / "shared_specs").is_dir() else PACKAGE.parent.parent / "shared_specs"
VERSIONED = ("columns", "artifacts", "budgets", "tolerances")
USER_SPEC = "study.toml"
UNNAMED = "unnamed-study"
PLACEHOLDER = "FILL IN"
OPEN_KEYS = {"name", "question", "splits", "review", "gates", "seeds", "table", "budgets"}
OPEN_SUBKEYS = {"embedding": "rank", "bootstrap": "draws", "ablation": "methods"}

Document = dict[str, Any]


@dataclass(frozen=True)
class Method:
    """A method row with its defaults filled in, and its views turned into feature indices."""

    name: str
    latent: tuple[int, ...]
    values: tuple[int, ...]
    masks: tuple[int, ...]
    rank: int
    ranker: str
    ridge: float
    role: str
    curves: bool


@dataclass(frozen=True)
class Study:
    protocol: Protocol
    sha256: str
    frozen: bool
    features: list[str]
    views: dict[str, list[int]]
    comparison_methods: list[Method]
    ablation_methods: list[Method]
    budgets: Budgets
    tolerances: Tolerances
    columns: Columns
    artifacts: Document
    published: Document
    versions: dict[str, int]
    files: dict[str, bytes]  # every spec that was read, under its name in `registration/specs/`

    def score_tolerance(self, method: Method) -> float:
        return self.tolerances.linear_score if method.ranker == "logistic" else self.tolerances.kernel_score


def shipped_versions() -> dict[str, list[int]]:
    return {kind: sorted(int(path.suffixes[0][2:]) for path in SPECS.glob(f"{kind}.v*.toml")) for kind in VERSIONED}


def load_study(spec: Path | None) -> Study:
    """The study under the newest versioned files. A registration may name older ones: see `build_study`."""
    newest = {kind: versions[-1] for kind, versions in shipped_versions().items()}
    if spec is None:
        return build_study(None, newest)
    try:
        return build_study(spec.read_bytes(), newest)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot use the spec {spec}: {error}") from error


def build_study(user_spec: bytes | None, versions: dict[str, int]) -> Study:
    names = {"protocol": "protocol.toml", "published": "published.toml"}
    names |= {kind: f"{kind}.v{version}.toml" for kind, version in versions.items()}
    files = {name: (SPECS / name).read_bytes() for name in names.values()}
    own = {kind: parse_toml(files[name]) for kind, name in names.items()}
    user = parse_toml(user_spec or b"")
    _refuse_closed_keys(user)
    if PLACEHOLDER in json.dumps(user, default=str):
        raise ValueError(f"{PLACEHOLDER} is still to be filled in")
    del own["budgets"]["version"]
    merged = _overlay(own["protocol"] | {"budgets": own["budgets"]}, user)
    budgets = msgspec.convert(merged.pop("budgets"), Budgets)
    columns = msgspec.convert(own["columns"], Columns)
    protocol = msgspec.convert(merged, Protocol)
    if protocol.table:
        protocol = adapt_to_table(protocol, protocol.table, user, columns.null_tokens)
    sha256 = _protocol_hash(merged)
    frozen = sha256 == _protocol_hash(own["protocol"])
    if not frozen:
        protocol = _rename(protocol, user, own["protocol"]["name"])
    features = [feature.name for view in protocol.views for feature in view.features]
    views = {view.name: [features.index(feature.name) for feature in view.features] for view in protocol.views}
    comparison, ablation = _methods(protocol, features, views)
    return Study(
        protocol=protocol,
        sha256=sha256,
        frozen=frozen,
        features=features,
        views=views,
        comparison_methods=comparison,
        ablation_methods=ablation,
        budgets=budgets,
        tolerances=msgspec.convert(own["tolerances"], Tolerances),
        columns=columns,
        artifacts=own["artifacts"],
        published=own["published"],
        versions=versions,
        files=files if user_spec is None else files | {USER_SPEC: user_spec},
    )


def parse_toml(content: bytes) -> Document:
    return tomllib.loads(content.decode("utf-8-sig"))


def _refuse_closed_keys(user: Document) -> None:
    for key, value in user.items():
        if key in OPEN_SUBKEYS and isinstance(value, dict):
            closed = [f"{key}.{subkey}" for subkey in value if subkey != OPEN_SUBKEYS[key]]
        else:
            closed = [] if key in OPEN_KEYS else [key]
        if closed:
            raise ValueError(f"a study spec cannot set {closed[0]}")


def _overlay(base: Document, changes: Document) -> Document:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _protocol_hash(merged: Document) -> str:
    if "table" in merged:
        merged = _overlay(merged, {"table": {"views": list(merged["table"]["views"].items())}})
    return hashlib.sha256(json.dumps(merged, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _rename(protocol: Protocol, user: Document, frozen_name: str) -> Protocol:
    if user.get("name") == frozen_name:
        raise ValueError(f"only the frozen study may be named {frozen_name}")
    return msgspec.structs.replace(protocol, name=user.get("name", UNNAMED))


def _methods(protocol: Protocol, features: list[str], views: dict[str, list[int]]) -> tuple[list[Method], list[Method]]:
    sets = views | {"all": list(range(len(features))), "bypass": [features.index(name) for name in protocol.bypass]}
    comparison = [_method(row, sets, protocol) for row in protocol.comparison.methods]
    ablation = [_method(row, sets, protocol) for row in protocol.ablation.methods]
    names = [method.name for method in comparison + ablation]
    if len(set(names)) < len(names):
        raise ValueError(f"two methods are named {max(names, key=names.count)}")
    return comparison, ablation


def _method(row: MethodRow, sets: dict[str, list[int]], protocol: Protocol) -> Method:
    def union(names: list[str]) -> tuple[int, ...]:
        if unknown := set(names) - sets.keys():
            raise ValueError(f"the method {row.name} names {min(unknown)!r}, which is not a view")
        return tuple(sorted({index for name in names for index in sets[name]}))

    latent, values, masks = union(row.latent), union(row.values), union(row.masks)
    if not (latent or values or masks):
        raise ValueError(f"the method {row.name} has no column")
    rank, ridge = row.rank or protocol.embedding.rank, row.ridge or protocol.kernel.ridge
    return Method(row.name, latent, values, masks, rank, row.ranker, ridge, row.role, row.curves)
