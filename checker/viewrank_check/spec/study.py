"""The study that an attempt is held to: the checker's own specs, with the user's laid over them (S1 to S3, U1)."""

import hashlib
import json
import tomllib
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ..errors import UsageError
from .columns import CatalogueColumns, Columns
from .methods import Method, make_method, refuse_bad_rows, refuse_repeated_names
from .own_keys import OwnProtocol
from .own_methods import adapt_to_own
from .plan import Plan, holds_empty_text, make_plan
from .protocol import Budgets, Protocol, SplitRules, StripProtocol, Table, Tolerances
from .single_table import adapt_to_table, lists_methods

PACKAGE = Path(__file__).resolve().parent.parent
# A built package carries its own copy of the specs; a checkout has them at its root.
SPECS = PACKAGE / "shared_specs" if (PACKAGE / "shared_specs").is_dir() else PACKAGE.parent.parent / "shared_specs"
# The versioned files that a registration may name, by the attempt's format, newest last.
VERSIONS = {
    1: [{"columns": columns, "artifacts": 1, "budgets": 1, "tolerances": 1} for columns in (1, 2)],
    2: [{"columns": 2, "artifacts": 2, "tolerances": 2, "study": 2}],
}
USER_SPEC = "study.toml"
UNNAMED = "unnamed-study"
PLACEHOLDER = "FILL IN"
OPEN_KEYS = {"name", "question", "splits", "gates", "seeds", "table", "budgets"}
OPEN_SUBKEYS = {"embedding": "rank", "review": "fraction", "bootstrap": "draws", "ablation": "methods"}
COHORT_KEYS = ("table", "join", "candidate", "baselines")
UNLIMITED = 1e12

Document = dict[str, Any]


@dataclass(frozen=True)
class Study:
    protocol: Protocol
    plan: Plan | None  # in format 2
    sha256: str
    frozen: bool
    standard: Document  # the format's defaults
    merged: Document  # the user's spec over them, as it is hashed
    user_budgets: Document
    budgets: Budgets
    tolerances: Tolerances
    columns: Columns
    artifacts: Document
    published: Document
    versions: dict[str, int]
    files: dict[str, bytes]  # every spec that was read, under its name in `registration/specs/`
    # In format 2 these depend on the files' headers, and are empty until `with_features`.
    features: list[str]
    views: dict[str, list[int]]  # the shared views, and then the owned ones
    comparison_methods: list[Method]
    ablation_methods: list[Method]

    @property
    def format(self) -> int:
        return self.protocol.format

    @property
    def own(self) -> OwnProtocol:
        """The protocol of a format-2 study, with the rules that only it has."""
        assert isinstance(self.protocol, OwnProtocol)
        return self.protocol

    @property
    def strips(self) -> SplitRules:
        """The splits of a format-1 study."""
        assert isinstance(self.protocol, StripProtocol)
        return self.protocol.splits

    @property
    def single_table(self) -> Table | None:
        """The `[table]` of a format-1 study."""
        return self.protocol.table if isinstance(self.protocol, StripProtocol) else None

    @property
    def shared_views(self) -> list[str]:
        return list(self.plan.table.views) if self.plan else [view.name for view in self.protocol.views]

    @property
    def layouts(self) -> dict[str, CatalogueColumns]:
        """What a format-2 study wants of the table and of each join."""
        return {name: self.plan.layout(name) for name in self.plan.catalogues} if self.plan else {}

    def with_features(self, names: dict[str, list[str]], bypass: list[str]) -> Study:
        """The study with the names of each view's features, and so with its methods."""
        protocol = self.protocol
        features = [name for view in names.values() for name in view]
        place = {name: index for index, name in enumerate(features)}
        views = {view: [place[name] for name in names[view]] for view in names}
        shared = [index for view in self.shared_views for index in views[view]]
        sets = views | {"all": shared, "bypass": [place[name] for name in bypass]}
        trained_on = {}
        if isinstance(protocol, OwnProtocol):
            trained_on = {name: supplied.trained_on for name, supplied in protocol.supplied.items()}
            protocol = msgspec.structs.replace(protocol, bypass=bypass, stratify_by=bypass)
        comparison, ablation = (
            [make_method(row, sets, protocol, trained_on.get(row.name)) for row in rows]
            for rows in (protocol.comparison.methods, protocol.ablation.methods)
        )
        return replace(
            self,
            protocol=protocol,
            features=features,
            views=views,
            comparison_methods=comparison,
            ablation_methods=ablation,
        )


def load_study(spec: Path | None, attempt_format: int = 1) -> Study:
    """The study under the newest versioned files of its format. Only a spec with `[table]` can have format 2."""
    if spec is None:
        return build_study(None, VERSIONS[1][-1])
    try:
        content = spec.read_bytes()
        is_own = attempt_format == 2 and "table" in parse_toml(content)
        return build_study(content, VERSIONS[2 if is_own else 1][-1])
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot use the spec {spec}: {error}") from error


def build_study(user_spec: bytes | None, versions: dict[str, int]) -> Study:
    """The study under one of the `VERSIONS`."""
    names = {"protocol": "protocol.toml", "published": "published.toml"}
    names |= {kind: f"{kind}.v{version}.toml" for kind, version in versions.items()}
    files = {name: (SPECS / name).read_bytes() for name in names.values()}
    specs = {kind: parse_toml(files[name]) for kind, name in names.items()}
    is_own = "study" in versions
    user = parse_toml(user_spec or b"")
    _refuse_bad_keys(user, is_own)
    user_budgets = msgspec.convert(user.pop("budgets", {}), Document)
    standard, default_budgets = _defaults(specs)
    merged = _overlay(standard, user)
    columns = msgspec.convert(specs["columns"], Columns)
    protocol, plan = _own_protocol(merged, user, columns) if is_own else (_strip_protocol(merged, user, columns), None)
    refuse_repeated_names(protocol)
    sha256 = _protocol_hash(merged)
    frozen = sha256 == _protocol_hash(specs["protocol"])
    study = Study(
        protocol=protocol if frozen else _with_name(protocol, user, specs["protocol"]["name"]),
        plan=plan,
        sha256=sha256,
        frozen=frozen,
        standard=standard,
        merged=merged,
        user_budgets=user_budgets,
        budgets=msgspec.convert(_overlay(default_budgets, user_budgets), Budgets),
        tolerances=msgspec.convert(specs["tolerances"], Tolerances),
        columns=columns,
        artifacts=specs["artifacts"],
        published=specs["published"],
        versions=versions,
        files=files if user_spec is None else files | {USER_SPEC: user_spec},
        features=[],
        views={},
        comparison_methods=[],
        ablation_methods=[],
    )
    if is_own:
        return study
    return study.with_features({view.name: [f.name for f in view.features] for view in protocol.views}, protocol.bypass)


def parse_toml(content: bytes) -> Document:
    return tomllib.loads(content.decode("utf-8-sig"))


def _refuse_bad_keys(user: Document, is_own: bool) -> None:
    open_keys = OPEN_KEYS | set(COHORT_KEYS) if is_own else OPEN_KEYS
    for key, value in user.items():
        if key in OPEN_SUBKEYS and isinstance(value, dict):
            closed = [f"{key}.{subkey}" for subkey in value if subkey != OPEN_SUBKEYS[key]]
        elif key == "splits" and isinstance(value, dict) and "rule" in value:
            closed = ["splits.rule"]
        else:
            closed = [] if key in open_keys else [key]
        if closed:
            raise ValueError(f"a study spec cannot set {closed[0]}")
    if PLACEHOLDER in json.dumps(user, default=str):
        raise ValueError(f"{PLACEHOLDER} is still to be filled in")
    if is_own and holds_empty_text([user.get(key) for key in COHORT_KEYS]):
        raise ValueError("a text is empty")


def _defaults(specs: dict[str, Document]) -> tuple[Document, Document]:
    """The protocol and the budgets that a user's spec is laid over. Format 2 has no default budget (U23)."""
    if "study" not in specs:
        return specs["protocol"], _without_version(specs["budgets"])
    study = _without_version(specs["study"])
    stage = {"seconds": UNLIMITED, "output_mib": UNLIMITED}
    budgets = {
        **dict.fromkeys(("memory_mib", "combined_output_mib", "cumulative_seconds"), UNLIMITED),
        **dict.fromkeys(("controls", "comparison", "ablation"), stage),
        "checker": dict.fromkeys(("comparison_seconds", "ablation_seconds", "output_mib"), UNLIMITED),
        "reserve_gib": 0,
    }
    return _overlay(specs["protocol"], study) | {"splits": study["splits"]}, budgets


def _without_version(document: Document) -> Document:
    return {key: value for key, value in document.items() if key != "version"}


def _overlay(base: Document, changes: Document) -> Document:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _strip_protocol(merged: Document, user: Document, columns: Columns) -> StripProtocol:
    protocol = msgspec.convert(merged, StripProtocol)
    if protocol.table:
        protocol = adapt_to_table(protocol, protocol.table, user, columns.null_tokens)
    if lists_methods(user):
        if any("presence" in row for row in user["ablation"]["methods"]):
            raise ValueError("only a method of format 2 can have presence")
        refuse_bad_rows(protocol.ablation.methods, [view.name for view in protocol.views], bool(protocol.bypass))
    return protocol


def _own_protocol(merged: Document, user: Document, columns: Columns) -> tuple[Protocol, Plan]:
    protocol = msgspec.convert(merged, OwnProtocol)
    plan = make_plan(protocol, columns.null_tokens)
    if lists_methods(user):
        views = {recipe.view for recipe in plan.recipes if not recipe.is_score}
        refuse_bad_rows(protocol.ablation.methods, views, bool(protocol.table.bypass))
    return adapt_to_own(protocol, lists_methods(user)), plan


def _protocol_hash(merged: Document) -> str:
    if "table" in merged:
        merged = _overlay(merged, {"table": {"views": list(merged["table"]["views"].items())}})
    if "baselines" in merged:
        merged = merged | {"baselines": list(merged["baselines"].items())}
    return hashlib.sha256(json.dumps(merged, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _with_name(protocol: Protocol, user: Document, frozen_name: str) -> Protocol:
    """A stored format-1 attempt may have a name that only resembles the frozen study's."""
    name = user.get("name", UNNAMED)
    if name == frozen_name or (protocol.format == 2 and _letters(name) == _letters(frozen_name)):
        raise ValueError(f"only the frozen study may be named {frozen_name}")
    return msgspec.structs.replace(protocol, name=name)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))
