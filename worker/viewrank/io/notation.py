"""Numbers that are not written plainly: units, frames, decimal commas, sexagesimal (F19, F20). Light to import."""

import math
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.layout import Axis, Column, Layout

# Without case or separators. IRSA writes `mjdate`, and VizieR `K.km/s`.
SPELLINGS = {
    "unstated": {"", "-", "--", "---", "1", "none", "null", "nan", "na", "n/a", "unitless", "dimensionless"},
    "counts": {"ct", "count"},
    "hourangle": {"hourangle", "h", "hr", "hour", "hours"},
    "hms": {"h:m:s", "hms", "hh:mm:ss"},
    "dms": {"d:m:s", "dms", "dd:mm:ss"},
    "deg": {"deg", "degree", "degrees", "°"},
    "d": {"d", "day", "days", "mjd", "mjdate"},
    "mag": {"mag", "mags", "magnitude", "vegamag"},
    "solMass": {"solmass", "msun", "msol", "msolar"},
    "K": {"k", "kelvin"},
    "Jy": {"jy", "jansky"},
    "kpc": {"kpc"},
    "pc": {"pc"},
    "g / cm2": {"g/cm2", "gcm-2"},
    "km / s": {"km/s", "kms-1"},
    "K km / s": {"kkm/s", "kkms-1", "kmk/s", "kmks-1"},
}
OLD_EQUINOXES = (1855, 1875, 1900, 1950, 1975)
DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
COMMA_DECIMAL = re.compile("[+\N{MINUS SIGN}-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?")
_FORTRAN_EXPONENT = re.compile(r"(?<=[0-9.])[dD](?=[+-][0-9]+$)")
_MAY_BE_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[+-]?[0-9]+([.,'\s][0-9]+)+")
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d{1,3})(?P<mark>[hd°: ]) *"
    r"(?:(?P<minutes>\d\d?)[m': ] *(?P<seconds>\d\d?(?:\.\d*)?)[s\"]?|(?P<minutes_alone>\d\d?(?:\.\d*)?)[m']?)"
)
_DEGREES_PER = {"h": 15, "d": 1, "°": 1}
_LOGARITHM = re.compile(r"\[(.+)\]|(?:dex|log|log10)\((.+)\)")
_ABOUT_FRAME = re.compile(r"coosys|radesys|equinox|frame:", re.IGNORECASE)


@dataclass(frozen=True)
class Conversion:
    factor: Decimal = Decimal(1)
    logarithmic: bool = False  # the cells are base-10 logarithms, as CDS's `[Msun]` says
    sexagesimal: bool = False

    def apply(self, value: Decimal) -> Decimal:
        return (Decimal(repr(10 ** float(value))) if self.logarithmic else value) * self.factor


NO_CONVERSION = Conversion()
_ANGLES = {
    "hourangle": Conversion(Decimal(15)),
    "hms": Conversion(Decimal(15), sexagesimal=True),
    "dms": Conversion(sexagesimal=True),
}


def spells(stated: str, *units: str) -> bool:
    """
    >>> spells("K.km/s", "K km / s"), spells("mjdate", "d"), spells("---", "unstated"), spells("pc", "kpc")
    (True, True, True, False)
    """
    squeezed = re.sub(r"""[\s*^_'"{}]|\.(?!\d)""", "", stated).lower()
    return any(squeezed in SPELLINGS.get(unit, {unit}) for unit in units)


def is_unstated(unit: str) -> bool:
    return spells(unit, "unstated")


def is_logarithmic(unit: str) -> bool:
    return bool(_LOGARITHM.fullmatch(unit))


def unit_to_convert(column: Column, layout: Layout, stated: str) -> str | None:
    """The unit that a column is in, if it is not the one needed. A user's feature is used in whatever unit it has."""
    if column.kind != "number" or (layout.by_user and not column.unit):
        return None
    unit = layout.unit_given(column.axis) or stated.strip()
    return None if spells(unit, "unstated", column.unit or "counts") else unit


def conversion(stated: str, needed: str | None) -> Conversion | None:
    """None if there is none.

    >>> conversion("[pc]", "kpc").apply(Decimal(3)) == 1
    True
    """
    if spells(stated, "unstated", needed or "counts"):
        return NO_CONVERSION
    if needed is None:
        return None
    if needed == "deg" and spells(stated, *_ANGLES):
        return next(change for unit, change in _ANGLES.items() if spells(stated, unit))
    logarithm = _LOGARITHM.fullmatch(stated.strip())
    factor = _factor(logarithm[1] or logarithm[2] if logarithm else stated, needed)
    return None if factor is None else Conversion(factor, logarithmic=bool(logarithm))


def _factor(stated: str, needed: str) -> Decimal | None:
    """A factor that is a round number is freed of Astropy's rounding, so that 4000 pc is exactly 4 kpc."""
    if spells(stated, needed):
        return Decimal(1)

    from astropy import units

    for grammar in ("cds", "generic"):
        unit = units.Unit(stated.strip("'\" "), format=grammar, parse_strict="silent")
        if isinstance(unit, units.UnitBase) and unit.is_equivalent(needed):  # which mag(AB) is not
            factor = float(unit.to(needed))
            rounded = Decimal(f"{factor:.9g}")
            return rounded if math.isclose(rounded, factor, rel_tol=1e-14) else Decimal(repr(factor))
    return None


def about_frame(lines: Iterable[str]) -> str:
    """What a file's keywords or comments say of its coordinates."""
    kept = (line.strip() for line in lines if _ABOUT_FRAME.search(line) and not line.startswith(("#INFO", "#Column")))
    return " ".join(kept)


def equinox_of(path: Path, layout: Layout, title: str, of_column: str = "", of_table: str = "") -> str | None:
    """The equinox that an RA column must be converted from, by the spec or else the file; None if it is ICRS."""
    if layout.equinox:
        return None if re.fullmatch(r"ICRS|J2000(\.0*)?", layout.equinox) else layout.equinox
    for statement, is_name in ((of_column, False), (title, True), (of_table, False)):
        said = _equinoxes_in(text := statement.lower())
        is_other = not said and not is_name and re.search(r"galactic|ecl|equinox.{0,6}[0-9]{4}", text)
        if len(said) > 1 or is_other:
            remedy = (
                f'Say which it is under {layout.section}, as `equinox = "ICRS"` or `equinox = "B1950"`; '
                "Galactic coordinates belong under `longitude` and `latitude`."
            )
            raise InputError(
                f"{path}, column `{title}`: the file's frame ({statement[:200]!r}) is not plainly one equinox of RA "
                f"and Dec. {remedy if layout.by_user else 'Download the catalogue in ICRS or J2000.'}"
            )
        if said:
            return said.pop()
    return None


def _equinoxes_in(text: str) -> set[str | None]:
    """
    >>> _equinoxes_in("eq_fk4"), _equinoxes_in("raj2000"), _equinoxes_in("fk5 1975.0"), _equinoxes_in("ra")
    ({'B1950'}, {None}, {'J1975'}, set())
    """
    numbers = re.findall("[0-9]+", text)
    years = [year for year in OLD_EQUINOXES if str(year) in numbers] or [1950] * ("fk4" in text)
    said: set[str | None] = {f"{'J' if 'fk5' in text or f'j{year}' in text else 'B'}{year}" for year in years}
    return said | {None} if "icrs" in text or "2000" in numbers else said


@cache
def spellings_of(missing_values: tuple[float, ...]) -> frozenset[float]:
    """A missing value as it is, as a float32 holds it, and as that float32 is printed (F9).

    >>> sorted(spellings_of((-99.9,)))
    [-99.9000015258789, -99.9]
    """
    found = set(missing_values)
    for value in missing_values:
        with suppress(OverflowError):
            if (single := _single(value)) and math.isfinite(single):
                printed = (float(f"{single:.{digits}g}") for digits in range(1, 10))
                found |= {single, next(own for own in printed if abs(own) < 3.40282356e38 and _single(own) == single)}
    return frozenset(found)


def _single(value: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", value))[0])


def looks_numeric(cell: str) -> bool:
    text = _with_ascii_minus(cell.strip())
    return any(form.fullmatch(text) for form in (DECIMAL, COMMA_DECIMAL, _GROUPED, _SEXAGESIMAL))


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Judged by most of the cells that can be read in only one way.

    >>> has_decimal_commas(["1,234", "0,5"]), has_decimal_commas(["1,234", "7"])
    (True, False)
    """
    stripped = [cell.strip() for cell in cells]
    commas, points = ([cell for cell in stripped if mark in cell] for mark in ",.")
    return bool(commas) and _clearly(commas, COMMA_DECIMAL) > _clearly(points, DECIMAL)


def _clearly(cells: list[str], form: re.Pattern[str]) -> int:
    return sum(1 for cell in cells if form.fullmatch(_with_ascii_minus(cell)) and not _MAY_BE_THOUSANDS.fullmatch(cell))


class Unreadable(Exception):
    """What is wrong with a cell, and the remedy, worded to follow its value."""


@dataclass(frozen=True)
class Notation:
    """How one column writes its numbers.

    >>> Notation(decimal_comma=True).plain("11,10"), Notation(axis="dec").plain("-00:30:00")
    ('11.10', '-0.5')
    """

    conversion: Conversion = NO_CONVERSION
    decimal_comma: bool = False
    axis: Axis | None = None
    missing_values: tuple[float, ...] = ()
    said_degrees: bool = False  # by the spec; a file's `deg` over 12:30:00 is too often a mistake

    def plain(self, cell: str) -> str:
        """What is no number in any notation is returned as it is, for the plain reader to judge."""
        text = self._with_decimal_point(_FORTRAN_EXPONENT.sub("E", _with_ascii_minus(cell)))
        if DECIMAL.fullmatch(text):
            return text if self.conversion == NO_CONVERSION else self._converted(text)
        if self.axis and (angle := _SEXAGESIMAL.fullmatch(text)):
            return self._degrees(angle)
        if _GROUPED.fullmatch(text):
            raise Unreadable(
                "has a thousands separator, or a decimal mark that the first rows do not use. "
                "Write every number with one kind of decimal mark and no grouping."
            )
        return cell

    def _with_decimal_point(self, text: str) -> str:
        if not self.decimal_comma:
            return text
        if "." in text and DECIMAL.fullmatch(text):
            raise Unreadable(
                "has a point, in a file with decimal commas, so it may be a thousands separator. "
                "Write every number with one kind of decimal mark and no grouping."
            )
        return text.replace(",", ".")

    def _converted(self, text: str) -> str:
        if float(text) in spellings_of(self.missing_values):
            return text
        if self.conversion.sexagesimal:
            raise Unreadable("is a decimal, but the column's unit is sexagesimal. Correct the unit.")
        try:
            return str(self.conversion.apply(Decimal(text)))
        except ArithmeticError:
            raise Unreadable("is too large for the column's unit. Correct the unit or the value.") from None

    def _degrees(self, angle: re.Match[str]) -> str:
        in_hours = self.conversion.factor == _DEGREES_PER["h"]
        in_degrees = self.axis != "ra" or self.conversion.sexagesimal or self.said_degrees
        if angle["mark"] not in _DEGREES_PER and not (in_hours or in_degrees):
            raise Unreadable(
                'is sexagesimal, and no unit says whether in hours or degrees. Put `ra_unit = "hourangle"` beside '
                "`ra` in the spec, or the unit h:m:s in a row below the header."
            )
        scale = _DEGREES_PER.get(angle["mark"], 15 if in_hours else 1)
        minutes, seconds = Decimal(angle["minutes"] or angle["minutes_alone"]), Decimal(angle["seconds"] or 0)
        if max(minutes, seconds) > 60:  # 60 itself comes of rounding
            raise Unreadable("has more than 60 minutes or seconds. Correct it.")
        degrees = float((int(angle["whole"]) * 3600 + minutes * 60 + seconds) * scale / 3600)
        return repr(-degrees if angle["sign"] == "-" else degrees)


def _with_ascii_minus(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-")
