"""What `[table]` means in format 1: its rules (S5) and its methods (S6), on which format 2 builds."""

from collections import Counter

from msgspec.structs import replace

from .protocol import FeatureRule, MethodRow, Protocol, StripProtocol, Table, TableFeature, View
from .values import label_key

DEFAULT_QUESTION = (
    "Does a label-free shared representation recover more positives than both tabular baselines "
    "at the same review cost?"
)


def adapt_to_table(
    protocol: StripProtocol, table: Table, user: dict[str, object], null_tokens: list[str]
) -> StripProtocol:
    """The protocol with the table's views, methods and wording in place of the catalogues'."""
    views = [View(name, [_feature(entry) for entry in entries]) for name, entries in table.views.items()]
    features = [feature.name for view in views for feature in view.features]
    _refuse_bad_columns(table, features)
    _refuse_bad_labels(table, null_tokens)
    bypass = [name for name in features if name.lower() in _lower(table.bypass)]
    names = list(table.views)
    contenders = [row for row in protocol.comparison.methods if row.role != "diagnostic"]
    ablation = protocol.ablation
    if not lists_methods(user):
        rows = view_ablations(protocol, names, bool(bypass)) + latent_ablations(protocol, bool(bypass))
        ablation = replace(ablation, methods=rows)
    return replace(
        protocol,
        question=protocol.question if "question" in user else DEFAULT_QUESTION,
        label_role=table.label.role,
        views=views,
        bypass=bypass,
        stratify_by=bypass,
        caveats=[caveat for caveat in protocol.caveats if not caveat.catalogues_only],
        comparison=replace(protocol.comparison, methods=contenders + diagnostic_rows(protocol, names)),
        ablation=ablation,
    )


def lists_methods(user: dict[str, object]) -> bool:
    ablation = user.get("ablation")
    return isinstance(ablation, dict) and "methods" in ablation


def _feature(entry: str | TableFeature) -> FeatureRule:
    feature = TableFeature(entry) if isinstance(entry, str) else entry
    return FeatureRule(name=feature.column, rule=feature.transform, of=[feature.column])


def _lower(names: list[str]) -> set[str]:
    return {name.lower() for name in names}


def _refuse_bad_columns(table: Table, features: list[str]) -> None:
    if (table.ra is None) != (table.dec is None) or (table.longitude is None and table.ra is None):
        raise ValueError("table needs longitude, or both ra and dec")
    used = Counter(name.lower() for name in features)
    barred = _lower([table.label.column, *table.forbidden])
    reserved = {"designation"} | {prefix + name for prefix in ("mask_", "reason_") for name in used}
    offenders = {
        "is a reserved name for a view": table.views.keys() & {"all", "bypass"},
        "is listed twice as a feature": {name for name, count in used.items() if count > 1},
        "cannot be a feature": used.keys() & (barred | reserved | {table.id.lower()}),
        "cannot be a group or a coordinate": barred & _lower([*table.groups, *table.coordinates.values()]),
        "is a bypass column that is in no view": _lower(table.bypass) - used.keys(),
    }
    for problem, names in offenders.items():
        if names:
            raise ValueError(f"{min(names)!r} {problem}")


def _refuse_bad_labels(table: Table, null_tokens: list[str]) -> None:
    positive, negative = (set(map(label_key, values)) for values in (table.label.positive, table.label.negative))
    if positive & negative:
        raise ValueError("a value is in both table.label.positive and table.label.negative")
    if (positive | negative) & set(null_tokens):
        raise ValueError("a null token cannot be a label value")


def diagnostic_rows(protocol: Protocol, views: list[str]) -> list[MethodRow]:
    first = views[0]
    return [
        replace(row, name=f"{first}_embedding", latent=[first], masks=[first])
        for row in protocol.comparison.methods
        if row.role == "diagnostic" and len(views) > 1
    ]


def view_ablations(protocol: Protocol, views: list[str], has_bypass: bool) -> list[MethodRow]:
    def raw(name: str, inputs: list[str]) -> MethodRow:
        return MethodRow(name, values=inputs, masks=inputs)

    frozen = {row.name: row for row in protocol.ablation.methods}
    rows = [
        (raw("bypass_only", ["bypass"]), has_bypass),
        (frozen["availability"], True),
        *((raw(f"only_{view}", [view]), len(views) > 1) for view in views),
        *((raw(f"no_{view}", [other for other in views if other != view]), len(views) > 2) for view in views),
    ]
    return [row for row, present in rows if present]


def latent_ablations(protocol: Protocol, has_bypass: bool) -> list[MethodRow]:
    frozen = {row.name: row for row in protocol.ablation.methods}
    rank = protocol.embedding.rank
    lower, higher = max(1, rank // 3), 2 * rank
    rows = [
        (frozen["latent_only"], True),
        (frozen["embedding_no_masks"], has_bypass),
        (replace(frozen["rank2"], name=f"rank{lower}", rank=lower), lower < rank),
        (replace(frozen["rank12"], name=f"rank{higher}", rank=higher), True),
        (frozen["ridge01"], True),
        (frozen["ridge10"], True),
    ]
    return [row for row, present in rows if present]
