"""What a user's spec reads, parsed: its features, label and groups, and what must be kept apart (K6 to K8)."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from viewrank.errors import InputError, suggestion
from viewrank.io.layout import Axis, Column, Layout
from viewrank.spec.expressions import (
    Expression,
    Operation,
    Place,
    Reference,
    joins_read,
    nodes,
    parse,
    reference,
    references,
)
from viewrank.spec.table_study import (
    TO_DO,
    CatalogueKeys,
    Feature,
    OwnData,
    TableFeature,
    TableGroup,
    TableStudy,
    View,
    plain_form,
)

_AXES: dict[str, Axis] = {axis: axis for axis in get_args(Axis)}


@dataclass(frozen=True)
class Formula:
    """A feature or, until the headers are known, an entry that may give many."""

    view: str
    name: str
    value: Expression  # before the transform
    where: Expression | None
    entry: TableFeature
    missing_values: tuple[float, ...]
    real_values: tuple[float, ...]

    @property
    def inputs(self) -> list[Reference]:
        return references(self.value, self.where)


@dataclass(frozen=True)
class Plan:
    """Its columns are first named as in the spec, and then as in the files."""

    own: OwnData
    formulas: tuple[Formula, ...]
    label: tuple[Expression, ...]  # its column, or its two conditions
    groups: tuple[tuple[Reference, TableGroup], ...]
    forbidden: tuple[Reference, ...]
    roles: dict[tuple[str | None, str], Reference]  # by join and then "id", "key", "on" or an axis

    @property
    def label_joins(self) -> set[str]:
        return joins_read(*self.label)

    @property
    def read(self) -> list[Reference]:
        """The columns of the label and the features."""
        return references(*self.label, *(tree for own in self.formulas for tree in (own.value, own.where)))

    @property
    def columns(self) -> list[Reference]:
        return [*self.roles.values(), *self.read, *(column for column, _ in self.groups), *self.forbidden]

    @property
    def views(self) -> tuple[View, ...]:
        features: dict[str, list[Feature]] = {}
        for formula in self.formulas:
            inputs = tuple(column.spelling for column in formula.inputs)
            features.setdefault(formula.view, []).append(Feature(formula.name, formula.entry.transform, inputs))
        return tuple(
            View(name, tuple(own), name if name in self.own.contenders else None) for name, own in features.items()
        )

    def is_scores(self, formula: Formula) -> bool:
        return formula.view in self.own.contenders and bool(self.own.contenders[formula.view].scores)

    def may_wait(self, join: str) -> bool:
        """Whether it is by key on the ID and feeds only supplied scores, so that its file may come later (J9)."""
        readers = [formula for formula in self.formulas if join in joins_read(formula.value, formula.where)]
        elsewhere = joins_read(*self.label, *(column for column, _ in self.groups))
        on_the_id = self.roles.get((join, "on")) == self.roles[None, "id"]
        return on_the_id and bool(readers) and all(map(self.is_scores, readers)) and join not in elsewhere


def plan_of(own: OwnData) -> Plan:
    table, label = own.table, own.table.label
    groups = [TableGroup(group) if isinstance(group, str) else group for group in table.groups]
    conditions = {"table.label.positive_if": label.positive_if, "table.label.negative_if": label.negative_if}
    return Plan(
        own,
        formulas=tuple(_formulas(own)),
        label=(_as_text(label.column, "table.label.column", own),)
        if label.column
        else tuple(_reading(text or "", key, own, condition=True) for key, text in conditions.items()),
        groups=tuple((_as_text(group.column, "table.groups", own), group) for group in groups),
        forbidden=tuple(reference(text, "table.forbidden", own.join) for text in table.forbidden),
        roles=dict(_roles(own)),
    )


def checked_views(own: OwnData, null_tokens: Collection[str]) -> tuple[View, ...]:
    """The views as declared, in which a vector or a pattern still counts as one feature."""
    if TO_DO in str(own):
        raise InputError(f'the spec still says "{TO_DO}". Replace each with your own choice.')
    _check_names(own)
    plan = plan_of(own)
    _check_values(plan, null_tokens)
    check_plan(plan)
    if not any("*" in formula.name for formula in plan.formulas):
        check_bypass([name for name in own.table.bypass if "[" not in name], plan.views)
    return plan.views


def bypass_features(table: TableStudy, views: Sequence[View]) -> tuple[str, ...]:
    shared = _shared_features(views)
    loose = {name.lower() for name in table.bypass if name not in shared}
    return tuple(name for name in shared if name in table.bypass or name.lower() in loose)


def check_bypass(bypass: Sequence[str], views: Sequence[View]) -> None:
    shared = _shared_features(views)
    for name in bypass:
        if name.lower() not in map(str.lower, shared):
            raise InputError(f"bypass column `{name}` is in no view{suggestion(name, shared)}. Add it to one.")


def check_plan(plan: Plan) -> None:
    """Made twice, since only the headers can tell whether `b` and `B` are one column."""
    _check_withheld(plan)
    seen: dict[object, Formula] = {}
    for formula in plan.formulas:
        transform = formula.entry.transform
        tree = formula.value if transform == "none" else Operation(transform, (formula.value,))
        for identity in (formula.name, (tree, formula.where)):
            if (first := seen.setdefault(identity, formula)) is not formula:
                renamed = f" as `{formula.name}`" * (first.name != formula.name)
                raise InputError(
                    f"feature `{first.name}` is in view `{first.view}` and again in `{formula.view}`{renamed}. "
                    "Keep one, or if the two differ, give each its own `name`."
                )
    names = {formula.name.lower() for formula in plan.formulas}
    if taken := names & {"designation", *(prefix + name for name in names for prefix in ("mask_", "reason_"))}:
        raise InputError(f"the outputs need the name `{min(taken)}` for themselves. Give that feature another `name`.")


def layouts_of_plan(plan: Plan) -> dict[str, Layout]:
    """Every column that the spec names, by catalogue. Forbidden ones too: a misspelt one would forbid nothing."""
    uses = [  # a later use of a column overrides an earlier one
        *((column, Column(kind="unread")) for column in plan.forbidden),
        *((column, Column(kind="text")) for column in plan.read if column.as_text),
        *((column, Column(kind="key")) for column, _ in plan.groups),
        *((column, Column(kind="key")) for (_, role), column in plan.roles.items() if role not in _AXES),
        *((column, Column()) for column in plan.read if not column.as_text),
        *((column, Column(axis=_AXES[role], unit="deg")) for (_, role), column in plan.roles.items() if role in _AXES),
    ]
    sections: list[tuple[str | None, CatalogueKeys]] = [(None, plan.own.table), *plan.own.join.items()]
    return {
        join or "table": Layout(
            {column.column: use for column, use in uses if column.join == join},
            remedy="Correct the name in the spec.",
            by_user=True,
            section=f"[join.{join}]" if join else "[table]",
            file=keys.file,
            table_name=keys.table_name,
            ra_unit=keys.ra_unit,
            longitude_unit=keys.longitude_unit,
            equinox=keys.equinox,
            may_wait=bool(join and plan.may_wait(join)),
        )
        for join, keys in sections
    }


def _formulas(own: OwnData) -> Iterator[Formula]:
    lists = [(name, f"table.views.{name}", entries) for name, entries in own.table.views.items()]
    for name, contender in own.contenders.items():
        section = f"baselines.{name}" if name in own.baselines else "candidate"
        if contender.scores:
            lists.append((name, f"{section}.scores", (contender.scores,)))
        else:
            lists.append((name, f"{section}.embedding", contender.embedding or ()))
    for view, key, entries in lists:
        for listed in entries:
            entry = TableFeature(listed) if isinstance(listed, str) else listed
            yield Formula(
                view,
                entry.name or entry.column or "",
                reference(entry.column, key, own.join) if entry.column else _reading(entry.value or "", key, own),
                parse(entry.where, key, own.join, condition=True) if entry.where else None,
                entry,
                own.table.missing_values if entry.missing_values is None else entry.missing_values,
                own.table.real_values if entry.real_values is None else entry.real_values,
            )


def _reading(text: str, key: str, own: OwnData, *, condition: bool = False) -> Expression:
    tree = parse(text, key, own.join, condition=condition)
    if not references(tree) and not joins_read(tree):
        raise Place(key, text, 0, len(text)).error("this reads no column, so it is the same in every row.")
    return tree


def _as_text(text: str, key: str, own: OwnData) -> Reference:
    return replace(reference(text, key, own.join), as_text=True)


def _roles(own: OwnData) -> Iterator[tuple[tuple[str | None, str], Reference]]:
    named: dict[str | None, dict[str, str | None]] = {None: {"id": own.table.id, **own.table.coordinates}}
    for name, join in own.join.items():
        named[name] = {"id": join.id, "key": join.key, "on": join.key and (join.on or own.table.id), **join.coordinates}
    for owner, columns in named.items():
        for role, column in columns.items():
            if column:
                place = Place(f"join.{owner}" if owner else "table", column, 0, len(column))
                yield (owner, role), Reference(None if role == "on" else owner, column, place)


def _shared_features(views: Sequence[View]) -> list[str]:
    return [feature.name for view in views if not view.owner for feature in view.features]


def _check_names(own: OwnData) -> None:
    for name in (*own.table.views, *own.baselines):
        if name in ("all", "bypass"):
            raise InputError(f"a view cannot be named `{name}`, which methods use as a shorthand. Rename it.")
    if "embedding" in own.baselines:
        raise InputError("a rival cannot be named `embedding`, which is the candidate's name. Rename it.")
    for name in own.contenders:
        if name in own.table.views:
            raise InputError(f"view `{name}` has the name of the method `{name}`'s own columns. Rename the view.")
    if "table" in own.join:
        raise InputError("a join cannot be named `table`, which is the name of the main catalogue. Rename it.")
    for name, join in own.join.items():
        if not join.key and not (own.table.ra or own.table.latitude):
            raise InputError(f"[join.{name}] is by position, so [table] needs `ra` and `dec`, or `latitude` too.")


def _check_values(plan: Plan, null_tokens: Collection[str]) -> None:
    label = plan.own.table.label
    positive, negative = label.positive or (), label.negative if isinstance(label.negative, tuple) else ()
    for value in positive + negative:
        if str(value).strip().lower() in null_tokens:
            raise InputError(f"`table.label` lists {value!r}, which means a missing cell, and that is always unknown.")
    for value in positive:
        if plain_form(value) in map(plain_form, negative):
            raise InputError(f"`table.label` lists {value!r} as both positive and negative. Keep it in one.")
    for leaf in nodes(*plan.label, *(tree for formula in plan.formulas for tree in (formula.value, formula.where))):
        if isinstance(leaf, str) and leaf.strip().lower() in null_tokens:
            raise InputError(f"an expression compares with {leaf!r}, which means a missing cell. Use missing(column).")


def _check_withheld(plan: Plan) -> None:
    label_joins, identifier = plan.label_joins, plan.roles[None, "id"]
    reasons = {(column.join, column.column): "forbidden" for column in plan.forbidden}
    reasons |= {(column.join, column.column): "the label's" for column in references(*plan.label)}

    def withheld(column: Reference) -> str | None:
        if column.join in label_joins:
            return "in a join that the label reads"
        return reasons.get((column.join, column.column))

    shaping = [column for column, _ in plan.groups] + [
        column
        for (join, role), column in plan.roles.items()
        if join not in label_joins and role != "id" and not (role == "on" and column == identifier)
    ]
    for column in shaping:
        if why := withheld(column):
            raise column.place.error(f"column `{column.column}` is {why}, so it cannot shape the folds or the joins.")
    for formula in plan.formulas:
        for column in formula.inputs:
            is_id = (column.join, column.column) == (None, identifier.column)
            if why := "the ID" if is_id else withheld(column):
                raise column.place.error(f"column `{column.column}` is {why}. Remove it from view `{formula.view}`.")
        if read := joins_read(formula.value, formula.where) & label_joins:
            raise InputError(f"the label reads [join.{min(read)}], so `{formula.name}` cannot. Remove that feature.")
