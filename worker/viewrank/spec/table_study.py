"""The `[table]` section of a user's spec: its shape, its views and the columns to read (S5)."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from viewrank.errors import InputError, suggestion
from viewrank.io.layout import Column, Layout
from viewrank.records import Section

TO_DO = "FILL IN"  # where a starter spec leaves a choice to the user

Name = Annotated[str, Meta(pattern=r"^(?!all_)[a-z][a-z0-9_]*\Z")]
Text = Annotated[str, Meta(min_length=1)]
LabelValues = Annotated[tuple[bool | float | str, ...], Meta(min_length=1)]
Transform = Literal["none", "log10", "ln", "asinh"]


class Feature(Section, frozen=True):
    name: str
    rule: str
    of: tuple[str, ...]


class View(Section, frozen=True):
    name: str
    features: tuple[Feature, ...]


class TableLabel(Section, frozen=True):
    column: Text
    positive: LabelValues
    negative: LabelValues
    role: Text


class TableFeature(Section, frozen=True):
    column: Text
    transform: Transform = "none"


class TableStudy(Section, frozen=True):
    id: Text
    label: TableLabel
    views: Annotated[dict[Name, Annotated[tuple[Text | TableFeature, ...], Meta(min_length=1)]], Meta(min_length=1)]
    longitude: Text | None = None
    latitude: Text | None = None
    ra: Text | None = None
    dec: Text | None = None
    bypass: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()
    forbidden: tuple[Text, ...] = ()
    missing_values: tuple[float, ...] = (-999.0,)
    file: Text | None = None

    @property
    def coordinates(self) -> dict[str, str]:
        """The columns that give coordinates, by the name that a population knows them by."""
        named = {"glon": self.longitude, "glat": self.latitude, "ra": self.ra, "dec": self.dec}
        return {axis: column for axis, column in named.items() if column}


def checked_views(table: TableStudy, null_tokens: Sequence[str]) -> tuple[View, ...]:
    views = tuple(View(name, tuple(map(_feature, listed))) for name, listed in table.views.items())
    if TO_DO in str(table):
        raise InputError(f'[table] still says "{TO_DO}". Replace each with your own choice.')
    _check_coordinates(table)
    _check_label(table.label, null_tokens)
    _check_features(table, views)
    return views


def table_layout(table: TableStudy) -> Layout:
    """Every column that the spec names, forbidden ones too: a misspelt one would forbid nothing."""
    columns = {name: Column(kind="text") for name in (table.id, table.label.column, *table.groups, *table.forbidden)}
    columns |= {_feature(listed).name: Column() for view in table.views.values() for listed in view}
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
