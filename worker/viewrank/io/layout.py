"""Finds a layout's columns in a header, by name or alias and in any letter case (I4)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from viewrank.errors import InputError, suggestion
from viewrank.records import Section


class Column(Section, frozen=True):
    kind: Literal["number", "text", "flags"] = "number"
    aliases: tuple[str, ...] = ()
    unit: str | None = None
    optional: bool = False


class Layout(Section, frozen=True):
    """The columns to read from a catalogue or a user's table, and what to say when one is missing."""

    columns: dict[str, Column]
    remedy: str
    missing_values: tuple[float, ...] = ()
    by_user: bool = False  # the names were typed into a spec, so a missing one may be misspelt


class Conventions(Section, frozen=True):
    """How cells are spelt in every catalogue."""

    null_tokens: tuple[str, ...]
    clean_flags: str


def locate_columns(header: Sequence[str], layout: Layout, path: Path) -> dict[str, int]:
    """The position in `header` of each column that is there. Every missing one is named in one error."""
    folded = [name.strip().lower() for name in header]
    positions, missing = {}, []
    for name, column in layout.columns.items():
        spellings = [name, *column.aliases]
        found = next((spelling for spelling in spellings if spelling.lower() in folded), None)
        if found is None:
            if not column.optional:
                missing.append(spellings)
        elif folded.count(found.lower()) > 1:
            raise InputError(
                f"{path}: more than one column is named `{found}`. Remove or rename all but the right one."
            )
        else:
            positions[name] = folded.index(found.lower())
    if missing:
        unused = [name for position, name in enumerate(header) if position not in positions.values()]
        listed = ", ".join(
            " or ".join(f"`{name}`" for name in names) + (suggestion(names[0], unused) if layout.by_user else "")
            for names in missing
        )
        raise InputError(f"{path}: missing column{'s' * (len(missing) > 1)} {listed}. {layout.remedy}")
    return positions
