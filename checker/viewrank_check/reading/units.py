"""What a stated unit or frame calls for (F19, F20). Astropy is loaded only for a unit that has no listed spelling."""

import re
from dataclasses import dataclass

from ..errors import InputError
from ..spec.columns import Column, Columns, ReadingKeys
from .source import Source

DEGREES_PER_HOUR = 15.0
LOGARITHM = re.compile(r"\[(.*)\]|(?:dex|log|log10)\((.*)\)")


@dataclass(frozen=True)
class Conversion:
    factor: float = 1.0
    logarithm: bool = False
    sexagesimal_only: bool = False
    fields_are_degrees: bool = False  # so that an RA of 12:30 is known not to be in hours

    @property
    def changes(self) -> bool:
        return self.logarithm or self.sexagesimal_only or self.factor != 1


def spelt_as(unit: str, rules: Columns, *names: str) -> bool:
    plain = re.sub(r"""[\s*^_'"{}]|\.(?![0-9])""", "", unit.lower())
    return any(plain in rules.unit_spellings.get(name, []) for name in names)


def needed_unit(column: Column) -> str | None:
    return "deg" if column.axis else column.unit


def conversion_of(stated: str, column: Column, keys: ReadingKeys, rules: Columns) -> Conversion:
    """For a coordinate or a frozen number column, whose file states this unit."""
    overruled = keys.ra_unit if column.axis in ("ra", "dec") else keys.longitude_unit if column.axis else None
    if overruled == "deg" and column.axis in ("ra", "glon"):
        return Conversion(fields_are_degrees=True)
    if overruled == "rad" or (overruled and column.axis == "ra"):
        stated = overruled
    return _conversion(stated.strip(), needed_unit(column), rules)


def _conversion(stated: str, needed: str | None, rules: Columns) -> Conversion:
    if spelt_as(stated, rules, "unstated", needed or "counts"):
        return Conversion()
    if needed is None:
        raise InputError("F19", f"a column that has no unit is stated to be in {stated}")
    if needed == "deg" and spelt_as(stated, rules, "hourangle", "hms"):
        return Conversion(DEGREES_PER_HOUR, sexagesimal_only=spelt_as(stated, rules, "hms"))
    if needed == "deg" and spelt_as(stated, rules, "dms"):
        return Conversion(sexagesimal_only=True, fields_are_degrees=True)
    if within := LOGARITHM.fullmatch(stated):
        return Conversion(_conversion((within[1] or within[2] or "").strip(), needed, rules).factor, logarithm=True)
    return Conversion(_factor(stated, needed))


def _factor(stated: str, needed: str) -> float:
    from astropy import units

    unit = units.Unit(stated, format="cds", parse_strict="silent")
    if isinstance(unit, units.UnrecognizedUnit):
        unit = units.Unit(stated, parse_strict="silent")
    try:
        return float(unit.to(needed))
    except (ValueError, TypeError) as error:
        raise InputError("F19", f"the unit {stated} cannot be converted to {needed}") from error


def equinox_of(source: Source, wanted: dict[int, Column], keys: ReadingKeys, rules: Columns) -> str | None:
    """The equinox from which the RA and Dec must be converted, if they must."""
    pair = {column.axis: source.fields[place] for place, column in wanted.items()}
    if "ra" not in pair or "dec" not in pair:
        return None
    statements = ((pair["ra"].frame, True), (pair["ra"].name, False), (source.frame, True))
    said = (_says(statement.lower(), about_frames, rules) for statement, about_frames in statements)
    equinox = keys.equinox or next(filter(None, said), None)
    return None if equinox in ("ICRS", "J2000") else equinox


def _says(statement: str, about_frames: bool, rules: Columns) -> str | None:
    numbers = re.findall("[0-9]+", statement)
    years = [year for year in rules.old_equinoxes if str(year) in numbers] or ([1950] if "fk4" in statement else [])
    said = [f"J{year}" if "fk5" in statement or f"j{year}" in statement else f"B{year}" for year in years]
    if "icrs" in statement or "2000" in numbers:
        said.append("ICRS")
    is_another = about_frames and re.search("galactic|ecl|equinox.{0,6}[0-9]{4}", statement)
    if len(said) > 1 or (is_another and not said):
        raise InputError("F20", f"the frame of RA and Dec is not settled by {statement.strip()!r}")
    return said[0] if said else None
