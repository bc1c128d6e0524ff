"""Numbers that are not written plainly: other units, decimal commas, sexagesimal angles. Light to import."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from viewrank.io.layout import Column, Layout

# Spellings of the same unit, without case or separators. IRSA writes `mjdate`, and VizieR `K.km/s`.
_SPELLINGS = {
    None: {"", "-", "--", "---", "1", "none", "null", "nan", "na", "n/a", "unitless", "dimensionless", "ct", "count"},
    "deg": {"deg", "degree", "degrees", "°"},
    "d": {"d", "day", "days", "mjd", "mjdate"},
    "mag": {"mag", "mags", "magnitude", "vegamag"},
    "solMass": {"solmass", "msun", "msol", "msolar"},
    "K": {"k", "kelvin"},
    "Jy": {"jy", "jansky"},
    "g / cm2": {"g/cm2", "gcm-2"},
    "km / s": {"km/s", "kms-1"},
    "K km / s": {"kkm/s", "kkms-1", "kmk/s", "kmks-1"},
}
_SEXAGESIMAL_UNITS = {"h:m:s": 15, "hms": 15, "hh:mm:ss": 15, "d:m:s": 1, "dms": 1, "dd:mm:ss": 1}
_LOGARITHM = re.compile(r"\[(.+)\]|(?:dex|log|log10)\((.+)\)")


@dataclass(frozen=True)
class Conversion:
    factor: Decimal = Decimal(1)
    logarithmic: bool = False  # the cells are base-10 logarithms, as CDS's `[Msun]` says
    sexagesimal: bool = False

    def apply(self, value: Decimal) -> Decimal:
        return (Decimal(repr(10 ** float(value))) if self.logarithmic else value) * self.factor


NO_CONVERSION = Conversion()


def has_fixed_unit(column: Column, layout: Layout) -> bool:
    """Text has no unit, and a user's feature is used in whatever unit it has."""
    return column.kind == "number" and (column.unit is not None or not layout.by_user)


def is_unstated(unit: str) -> bool:
    return _squeezed(unit).lower() in _SPELLINGS[None]


def is_sexagesimal(unit: str) -> bool:
    return _squeezed(unit).lower() in _SEXAGESIMAL_UNITS


def is_logarithmic(unit: str) -> bool:
    return bool(_LOGARITHM.fullmatch(unit))


def agrees(stated: str, needed: str | None) -> bool:
    """
    >>> agrees("K.km/s", "K km / s"), agrees("mjdate", "d"), agrees("", "kpc"), agrees("pc", "kpc")
    (True, True, True, False)
    """
    return is_unstated(stated) or _squeezed(stated).lower() in _SPELLINGS.get(needed, {needed})


def conversion(stated: str, needed: str | None) -> Conversion | None:
    """None if there is none.

    >>> conversion("[pc]", "kpc").apply(Decimal(3)) == 1
    True
    """
    if agrees(stated, needed):
        return NO_CONVERSION
    if needed is None:
        return None
    if needed == "deg" and is_sexagesimal(stated):
        return Conversion(Decimal(_SEXAGESIMAL_UNITS[_squeezed(stated).lower()]), sexagesimal=True)
    logarithm = _LOGARITHM.fullmatch(stated.strip())
    factor = _factor(logarithm[1] or logarithm[2] if logarithm else stated, needed)
    return None if factor is None else Conversion(factor, logarithmic=bool(logarithm))


def _squeezed(unit: str) -> str:
    return re.sub(r"""[\s*^_'"{}]|\.(?!\d)""", "", unit)


def _factor(stated: str, needed: str) -> Decimal | None:
    """A factor that is a round number is freed of Astropy's rounding, so that 4000 pc is exactly 4 kpc."""
    if is_unstated(stated):
        return None
    if agrees(stated, needed):
        return Decimal(1)

    from astropy import units

    for grammar in ("cds", "generic"):
        unit = units.Unit(stated.strip("'\" "), format=grammar, parse_strict="silent")
        if isinstance(unit, units.UnitBase) and unit.is_equivalent(needed):  # which mag(AB) is not
            factor = float(unit.to(needed))
            rounded = Decimal(f"{factor:.9g}")
            return rounded if math.isclose(rounded, factor, rel_tol=1e-14) else Decimal(repr(factor))
    return None


DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
COMMA_DECIMAL = re.compile("[+\N{MINUS SIGN}-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[+-]?[0-9]+([.,'\s][0-9]+)+")
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d{1,3})(?P<mark>[hd°: ]) *"
    r"(?:(?P<minutes>\d\d?)[m': ] *(?P<seconds>\d\d?(?:\.\d*)?)[s\"]?|(?P<minutes_alone>\d\d?(?:\.\d*)?)[m']?)"
)
_DEGREES_PER = {"h": 15, "d": 1, "°": 1}


class Unreadable(Exception):
    """What is wrong with a cell, and the remedy, worded to follow its value."""


def looks_numeric(cell: str) -> bool:
    text = _with_ascii_minus(cell.strip())
    return any(form.fullmatch(text) for form in (DECIMAL, COMMA_DECIMAL, _GROUPED, _SEXAGESIMAL))


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Judged by most of the cells that can be read in only one way.

    >>> has_decimal_commas(["1,234", "0,5"]), has_decimal_commas(["1,234", "7"])
    (True, False)
    """
    clear = [cell for cell in map(str.strip, cells) if not _MAY_BE_THOUSANDS.fullmatch(cell)]
    commas = sum(1 for cell in clear if "," in cell and COMMA_DECIMAL.fullmatch(cell))
    return commas > 0 and commas > sum(1 for cell in clear if "." in cell and DECIMAL.fullmatch(cell))


@dataclass(frozen=True)
class Notation:
    """How one column writes its numbers.

    >>> Notation(decimal_comma=True).plain("11,10"), Notation(is_angle=True).plain("-00d30m00s")
    ('11.10', '-0.5')
    """

    conversion: Conversion = NO_CONVERSION
    decimal_comma: bool = False
    is_angle: bool = False
    missing_values: tuple[float, ...] = ()

    def plain(self, cell: str) -> str:
        """What is no number in any notation is returned as it is, for the plain reader to judge."""
        text = self._with_decimal_point(_with_ascii_minus(cell))
        if DECIMAL.fullmatch(text):
            return text if self.conversion == NO_CONVERSION else self._converted(text)
        if self.is_angle and (angle := _SEXAGESIMAL.fullmatch(text)):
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
        if float(text) in self.missing_values:
            return text
        if self.conversion.sexagesimal:
            raise Unreadable("is a decimal, but the column's unit is sexagesimal. Correct the unit.")
        try:
            return str(self.conversion.apply(Decimal(text)))
        except ArithmeticError:
            raise Unreadable("is too large for the column's unit. Correct the unit or the value.") from None

    def _degrees(self, angle: re.Match[str]) -> str:
        stated = self.conversion.sexagesimal or self.conversion.factor == _DEGREES_PER["h"]
        scale = _DEGREES_PER.get(angle["mark"], self.conversion.factor if stated else None)
        if scale is None:
            raise Unreadable(
                "is sexagesimal, and no unit says whether in hours or degrees. "
                "Give decimal degrees, or the unit h:m:s or d:m:s in a row below the header."
            )
        minutes, seconds = Decimal(angle["minutes"] or angle["minutes_alone"]), Decimal(angle["seconds"] or 0)
        if max(minutes, seconds) > 60:  # 60 itself comes of rounding
            raise Unreadable("has more than 60 minutes or seconds. Correct it.")
        degrees = float((int(angle["whole"]) * 3600 + minutes * 60 + seconds) * scale / 3600)
        return repr(-degrees if angle["sign"] == "-" else degrees)


def _with_ascii_minus(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-")
