"""A plan with its columns found in the files' headers: the features, and what is kept apart from them (K6 to K8)."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...errors import InputError
from ...reading.files import InputTable
from ...spec.expressions import TABLE, WORD, Column, Node, Operation, columns_in, joins_matched_in, map_columns
from ...spec.own_keys import Group, Join
from ...spec.plan import LabelRule, Plan, Recipe

Tables = Mapping[str, InputTable]


@dataclass(frozen=True)
class Feature:
    name: str
    recipe: Recipe
    value: Node  # after its transform
    where: Node | None
    vector: Column | None = None  # the entry's `column`, if this is one of its elements

    @property
    def inputs(self) -> list[Column]:
        return columns_in(self.value, self.where)

    @property
    def has_inputs_saved(self) -> bool:
        """E6."""
        return self.vector is None and (self.where is not None or not isinstance(self.value, Column))


@dataclass(frozen=True)
class ResolvedPlan:
    """Every column here has its name in the first part's header, so equal columns are the same column."""

    features: list[Feature]
    label: LabelRule
    groups: list[tuple[Column, Group]]
    id: Column
    on: dict[str, Column]  # of each join by key

    @property
    def views(self) -> dict[str, list[str]]:
        views: dict[str, list[str]] = {}
        for feature in self.features:
            views.setdefault(feature.recipe.view, []).append(feature.name)
        return views

    def columns_of(self, catalogue: str) -> list[Column]:
        """What is read for each parent, apart from its ID and position."""
        read = [column for feature in self.features for column in feature.inputs] + self.label.columns
        read += [column for column, _ in self.groups] + [column for column in self.on.values() if column != self.id]
        return [column for column in dict.fromkeys(read) if column.catalogue == catalogue]


def resolve_plan(plan: Plan, tables: Tables) -> ResolvedPlan:
    headers, label = _Headers(plan, tables), plan.label
    on = {name: join.on or plan.table.id for name, join in plan.joins.items() if join.key is not None}
    resolved = ResolvedPlan(
        features=[feature for recipe in plan.recipes for feature in headers.features(recipe)],
        label=replace(
            label,
            column=label.column and headers.scalar(label.column),
            conditions=tuple(map(headers.tree, label.conditions)),
        ),
        groups=[(headers.scalar(replace(column, as_key=True)), group) for column, group in plan.groups],
        id=headers.scalar(Column(TABLE, plan.table.id, as_key=True)),
        on={name: headers.scalar(Column(TABLE, column, as_key=True)) for name, column in on.items()},
    )
    refuse_bad_names([feature.name for feature in resolved.features])
    _refuse_repeated_features(resolved.features)
    _refuse_leaks(resolved, plan, headers)
    _refuse_shared_entries(plan, tables)
    return resolved


def spelling(column: Column) -> str:
    """E6."""
    name = column.name if re.fullmatch(WORD, column.name) else f"`{column.name}`"
    index = "" if column.index is None else f"[{column.index}]"
    return _prefix(column) + name + index + (" as text" if column.as_text else "")


def bypass_features(plan: Plan, views: Mapping[str, list[str]]) -> list[str]:
    """The features that `bypass` means, in feature order."""
    shared = [name for view in plan.table.views for name in views[view]]
    meant: set[str] = set()
    for item in plan.table.bypass:
        found = [item] if item in shared else [name for name in shared if name.lower() == item.lower()]
        if not found:
            raise InputError("K7", f"the bypass {item!r} is no feature of a shared view")
        meant.update(found)
    return [name for name in shared if name in meant]


def refuse_bad_names(names: list[str]) -> None:
    reserved = {"designation"} | {prefix + name.lower() for name in names for prefix in ("mask_", "reason_")}
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError("K7", f"two features are named {name!r}")
        if name.lower() in reserved:
            raise InputError("K7", f"a feature cannot be named {name!r}")


def could_give(recipe: Recipe, name: str) -> bool:
    """Whether, under some header, an entry gives a feature of this name."""
    if name == recipe.name:
        return True
    if recipe.entry.column is None or recipe.is_score:
        return False
    is_pattern = "*" in recipe.name and recipe.entry.name is None
    stem = ".*".join(map(re.escape, recipe.name.split("*"))) if is_pattern else re.escape(recipe.name)
    return bool(re.fullmatch(stem + r"(\[[0-9]+\])?", name, re.DOTALL | (re.IGNORECASE if is_pattern else 0)))


def _prefix(column: Column) -> str:
    return "" if column.catalogue == TABLE else f"{column.catalogue}."


class _Headers:
    def __init__(self, plan: Plan, tables: Tables) -> None:
        self.plan, self.tables = plan, tables

    def found(self, column: Column) -> Column:
        name = self.tables[column.catalogue].find(column.name)
        if name is None:
            raise InputError("K6", f"{column.catalogue} has no column {column.name!r}")
        return replace(column, name=name)

    def size(self, column: Column) -> int | None:
        return self.tables[column.catalogue].vector_size(column.name)

    def scalar(self, written: Column) -> Column:
        """A column that is no vector, or else one element of a vector."""
        column = self.found(written)
        size = self.size(column)
        if size is None and column.index is not None:
            raise InputError("E1", f"{spelling(column)} has an index, but the column is no vector")
        if size is not None and (column.index is None or column.index >= size):
            raise InputError("K6", f"{spelling(column)} must be one element of a vector of {size}")
        return column

    def tree(self, node: Node) -> Node:
        return map_columns(node, self.scalar)

    def is_pattern(self, column: Column) -> bool:
        return "*" in column.name and self.tables[column.catalogue].find(column.name) is None

    def all_found(self, column: Column) -> list[Column]:
        if not self.is_pattern(column):
            return [self.found(column)]
        return [replace(column, name=name) for name in self.tables[column.catalogue].matching(column.name)]

    def placing(self, catalogue: str) -> list[Column]:
        """A catalogue's coordinates, and its `key` if it has one."""
        keys = self.plan.catalogues[catalogue]
        names = [*keys.coordinates.values(), keys.key if isinstance(keys, Join) else None]
        return [self.scalar(Column(catalogue, name)) for name in names if name]

    def features(self, recipe: Recipe) -> list[Feature]:
        """K7."""
        where = recipe.where and self.tree(recipe.where)

        def feature(name: str, value: Node, vector: Column | None = None) -> Feature:
            transform = recipe.entry.transform
            return Feature(
                name, recipe, value if transform == "none" else Operation(transform, (value,)), where, vector
            )

        if recipe.entry.column is None or recipe.is_score or not isinstance(recipe.value, Column):
            return [feature(recipe.name, self.tree(recipe.value))]
        features, entries = [], self._entries(recipe, recipe.value)
        sizes = self.tables[recipe.value.catalogue].vector_sizes(column.name for _, column in entries)
        for name, column in entries:
            size = sizes[column.name]
            if size is None:
                features.append(feature(name, column))
            else:
                features += [feature(f"{name}[{at}]", replace(column, index=at), column) for at in range(size)]
        return features

    def _entries(self, recipe: Recipe, written: Column) -> list[tuple[str, Column]]:
        """The name and column of the entry itself, or of each entry that its pattern stands for."""
        if not self.is_pattern(written):
            return [(recipe.name, self.found(written))]
        left_out = self.placing(written.catalogue)
        if id_column := self.plan.catalogues[written.catalogue].id:
            left_out.append(self.found(Column(written.catalogue, id_column)))
        columns = [column for column in self.all_found(written) if column not in left_out]
        if not columns or recipe.entry.name is not None:
            raise InputError("K7", f"the pattern {recipe.entry.column!r} must leave a column, and have no name")
        return [(_prefix(column) + column.name, column) for column in columns]


def _refuse_repeated_features(features: list[Feature]) -> None:
    first: dict[tuple[Node, Node | None], str] = {}
    for feature in features:
        if (other := first.setdefault((feature.value, feature.where), feature.name)) != feature.name:
            raise InputError("K7", f"{other!r} and {feature.name!r} are the same feature")


def _refuse_leaks(resolved: ResolvedPlan, plan: Plan, headers: _Headers) -> None:
    def whole(column: Column) -> Column:
        return Column(column.catalogue, column.name)

    forbidden = [column for written in plan.forbidden for column in headers.all_found(written)]
    withheld, label_joins = set(map(whole, resolved.label.columns + forbidden)), plan.label_joins

    def refuse_withheld(columns: Iterable[Column], use: str) -> None:
        for column in columns:
            if whole(column) in withheld or column.catalogue in label_joins:
                raise InputError("K8", f"{spelling(whole(column))} is withheld, so it cannot be {use}")

    for feature in resolved.features:
        refuse_withheld(feature.inputs, f"read by the feature {feature.name!r}")
        if whole(resolved.id) in map(whole, feature.inputs):
            raise InputError("K8", f"the feature {feature.name!r} reads the table's ID")
        if joins_matched_in(feature.value, feature.where) & label_joins:
            raise InputError("K8", f"the feature {feature.name!r} has `matched` of a join that the label reads")
    refuse_withheld([column for column, _ in resolved.groups], "a group")
    for name in [name for name in plan.catalogues if name not in label_joins]:
        on = [resolved.on[name]] if resolved.on.get(name, resolved.id) != resolved.id else []
        refuse_withheld(headers.placing(name) + on, f"a coordinate or a key of {name}")


def _refuse_shared_entries(plan: Plan, tables: Tables) -> None:
    """A copy that is read without its originals no longer shows which entries they were."""
    entries = {name: entry for name in plan.catalogues if (entry := tables[name].entry) is not None}
    for one, other in ((one, other) for one in entries for other in entries if one != other):
        kept_apart = one == TABLE or (one in plan.label_joins and other not in plan.label_joins)
        same_table = plan.catalogues[one].table_name == plan.catalogues[other].table_name
        if kept_apart and same_table and entries[one].samefile(entries[other]):
            raise InputError("K8", f"{one} and {other} are the same entry, {entries[one].name}")
