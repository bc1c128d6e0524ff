"""What follows from a `[table]` section: its views, its methods and the columns to read (S5, S6)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from viewrank.errors import InputError, suggestion
from viewrank.io.layout import Column, Layout
from viewrank.spec.protocol import Feature, Method, Protocol, TableFeature, TableLabel, TableStudy, View

TO_DO = "FILL IN"  # where a starter spec leaves a choice to the user
QUESTION = (
    "Does a label-free shared representation recover more positives than both tabular baselines "
    "at the same review cost?"
)


def protocol_of_table(
    frozen: Protocol, table: TableStudy, changes: dict[str, Any], null_tokens: Sequence[str]
) -> Protocol:
    views = tuple(View(name, tuple(map(_feature, listed))) for name, listed in table.views.items())
    if TO_DO in str(changes["table"]):
        raise InputError(f'[table] still says "{TO_DO}". Replace each with your own choice.')
    _check_coordinates(table)
    _check_label(table.label, null_tokens)
    _check_features(table, views)
    wanted = {column.lower() for column in table.bypass}
    bypass = tuple(feature.name for view in views for feature in view.features if feature.name.lower() in wanted)
    protocol = replace(
        frozen,
        views=views,
        bypass=bypass,
        stratify_by=bypass,
        label_role=table.label.role,
        question=changes.get("question", QUESTION),
        caveats=tuple(caveat for caveat in frozen.caveats if not caveat.catalogues_only),
    )
    listed = "methods" in changes.get("ablation", {})
    return replace(
        protocol,
        comparison=replace(frozen.comparison, methods=tuple(_comparison_methods(protocol))),
        ablation=frozen.ablation if listed else replace(frozen.ablation, methods=tuple(_ablation_methods(protocol))),
    )


def table_layout(protocol: Protocol, table: TableStudy) -> Layout:
    """Every column that the spec names, forbidden ones too: a misspelt one would forbid nothing."""
    columns = {name: Column(kind="text") for name in (table.id, table.label.column, *table.groups, *table.forbidden)}
    columns |= {name: Column() for name in protocol.feature_names}
    columns |= {name: Column(unit="deg") for name in table.coordinates.values()}
    return Layout(columns, remedy="Correct the name in the spec.", by_user=True)


def label_key(value: bool | float | str) -> float | str:
    """What a label cell and a listed value are compared by (T4).

    >>> label_key("1.0") == label_key(1), label_key(" Yes") == label_key("yes"), label_key(True)
    (True, True, 'true')
    """
    text = str(value).strip().lower()
    try:
        return text if "_" in text else float(text)  # Python reads 1_0 as ten
    except ValueError:
        return text


def _feature(listed: str | TableFeature) -> Feature:
    entry = TableFeature(listed) if isinstance(listed, str) else listed
    return Feature(entry.column, entry.transform, (entry.column,))


def _check_coordinates(table: TableStudy) -> None:
    if bool(table.ra) != bool(table.dec) or not (table.longitude or table.ra):
        raise InputError("[table] needs `longitude` (Galactic), or both `ra` and `dec`, to lay out the folds.")


def _check_label(label: TableLabel, null_tokens: Sequence[str]) -> None:
    for value in label.positive + label.negative:
        if str(value).strip().lower() in null_tokens:
            raise InputError(f"`table.label` lists {value!r}, which means a missing cell, and that is always unknown.")
    for value in label.positive:
        if label_key(value) in map(label_key, label.negative):
            raise InputError(f"`table.label` lists {value!r} as both positive and negative. Keep it in one.")


def _check_features(table: TableStudy, views: Sequence[View]) -> None:
    withheld = {column.lower(): "forbidden" for column in table.forbidden} | {table.label.column.lower(): "the label"}
    for column in (*table.groups, *table.coordinates.values()):
        if column.lower() in withheld:
            raise InputError(f"column `{column}` is {withheld[column.lower()]}, so it cannot shape the folds.")
    barred = withheld | {table.id.lower(): "the ID"}
    view_of: dict[str, str] = {}
    for view in views:
        if view.name in ("all", "bypass"):
            raise InputError(f"a view cannot be named `{view.name}`, which methods use as a shorthand. Rename it.")
        for feature in view.features:
            key = feature.name.lower()
            if key in barred:
                raise InputError(f"column `{feature.name}` is {barred[key]}. Remove it from view `{view.name}`.")
            if key in view_of:
                raise InputError(f"column `{feature.name}` is in view `{view_of[key]}` and again in `{view.name}`.")
            view_of[key] = view.name
    for taken in ("designation", *(prefix + name for name in view_of for prefix in ("mask_", "reason_"))):
        if taken in view_of:
            raise InputError(f"the outputs need the name `{taken}` for themselves. Rename that column in the table.")
    for column in table.bypass:
        if column.lower() not in view_of:
            raise InputError(f"bypass column `{column}` is in no view{suggestion(column, view_of)}. Add it to one.")


def _comparison_methods(protocol: Protocol) -> Iterator[Method]:
    first = protocol.views[0].name
    for method in protocol.comparison.methods:
        if method.role != "diagnostic":
            yield method
        elif len(protocol.views) > 1:
            yield replace(method, name=f"{first}_embedding", latent=(first,), masks=(first,))


def _ablation_methods(protocol: Protocol) -> Iterator[Method]:
    frozen = {method.name: method for method in protocol.ablation.methods}
    views, rank = [view.name for view in protocol.views], protocol.embedding.rank

    def raw(name: str, selectors: Iterable[str]) -> Method:
        kept = tuple(selectors)
        return Method(name, values=kept, masks=kept)

    if protocol.bypass:
        yield raw("bypass_only", ["bypass"])
    yield frozen["availability"]
    if len(views) > 1:
        yield from (raw(f"only_{view}", [view]) for view in views)
    if len(views) > 2:  # with two, leaving one out is keeping the other
        yield from (raw(f"no_{view}", (other for other in views if other != view)) for view in views)
    yield frozen["latent_only"]
    if protocol.bypass:
        yield frozen["embedding_no_masks"]
    if (lower := max(1, rank // 3)) < rank:
        yield replace(frozen["rank2"], name=f"rank{lower}", rank=lower)
    yield replace(frozen["rank12"], name=f"rank{2 * rank}", rank=2 * rank)
    yield frozen["ridge01"]
    yield frozen["ridge10"]
