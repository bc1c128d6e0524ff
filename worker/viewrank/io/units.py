"""From the unit that a file states to the unit that a column must have. Light to import."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from viewrank.io.formats import astropy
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
# The usual conversions are listed, so that text needs no Astropy and 4000 pc is exactly 4 kpc. Case matters: mJy, MJy.
FACTORS = {
    "kpc": {"pc": "1e-3", "kpc": "1", "Mpc": "1e3"},
    "pc": {"pc": "1", "kpc": "1e3", "Mpc": "1e6"},
    "Jy": {"uJy": "1e-6", "mJy": "1e-3", "kJy": "1e3"},
    "mag": {"mmag": "1e-3"},
    "K": {"mK": "1e-3"},
    "g / cm2": {"kg/m2": "0.1"},
    "km / s": {"m/s": "1e-3"},
    "K km / s": {"K.m/s": "1e-3", "mK.km/s": "1e-3"},
    "deg": {"hourangle": "15", "rad": repr(180 / math.pi), "arcmin": repr(1 / 60), "arcsec": repr(1 / 3600)},
}
_SEXAGESIMAL = {"h:m:s": 15, "hms": 15, "hh:mm:ss": 15, "d:m:s": 1, "dms": 1, "dd:mm:ss": 1}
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
    return _squeezed(unit).lower() in _SEXAGESIMAL


def is_logarithmic(unit: str) -> bool:
    return bool(_LOGARITHM.fullmatch(unit))


def agrees(stated: str, needed: str | None) -> bool:
    """
    >>> agrees("K.km/s", "K km / s"), agrees("mjdate", "d"), agrees("", "kpc"), agrees("pc", "kpc")
    (True, True, True, False)
    """
    return is_unstated(stated) or _squeezed(stated).lower() in _SPELLINGS.get(needed, {needed})


def conversion(stated: str, needed: str | None, place: str) -> Conversion | None:
    """None if there is none.

    >>> conversion("[pc]", "kpc", "").apply(Decimal(3)) == 1
    True
    """
    if agrees(stated, needed):
        return NO_CONVERSION
    if needed is None:
        return None
    if needed == "deg" and is_sexagesimal(stated):
        return Conversion(Decimal(_SEXAGESIMAL[_squeezed(stated).lower()]), sexagesimal=True)
    logarithm = _LOGARITHM.fullmatch(stated.strip())
    factor = _factor(logarithm[1] or logarithm[2] if logarithm else stated, needed, place)
    return None if factor is None else Conversion(factor, logarithmic=bool(logarithm))


def _squeezed(unit: str) -> str:
    return re.sub(r"""[\s*^_'"{}]|\.(?!\d)""", "", unit)


def _factor(stated: str, needed: str, place: str) -> Decimal | None:
    if is_unstated(stated):
        return None
    if agrees(stated, needed):
        return Decimal(1)
    listed = {_squeezed(unit): factor for unit, factor in FACTORS.get(needed, {}).items()}
    if _squeezed(stated) in listed:
        return Decimal(listed[_squeezed(stated)])
    return _factor_by_astropy(stated, needed, place)


def _factor_by_astropy(stated: str, needed: str, place: str) -> Decimal | None:
    units = astropy("units", f"{place}: converting {stated!r} to {needed}")
    for grammar in ("cds", "generic"):
        unit = units.Unit(stated, format=grammar, parse_strict="silent")
        if isinstance(unit, units.UnitBase) and unit.is_equivalent(needed):  # which mag(AB) is not
            return Decimal(f"{unit.to(needed):.15g}")
    return None
