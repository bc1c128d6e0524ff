"""The rules that turn associated catalogue rows into features (A8)."""

from dataclasses import dataclass

import numpy as np

from ..reading.cells import Floats, Ints
from ..spec.protocol import FeatureRule, Protocol
from .anchors import Anchors
from .cohort import Measure, Objection, spread, transformed
from .light_curves import LightCurves
from .molecular import Gas


@dataclass(frozen=True)
class Evidence:
    """All that the catalogues say of each parent."""

    protocol: Protocol
    dust: dict[str, Floats]
    gas: Gas
    anchors: Anchors
    curves: LightCurves
    neowise_rows: Ints

    def measures(self) -> list[Measure]:
        made: dict[str, Measure] = {}
        for view in self.protocol.views:
            for feature in view.features:
                made[feature.name] = self._measure(feature, made)
        return list(made.values())

    def _measure(self, feature: FeatureRule, made: dict[str, Measure]) -> Measure:
        of = feature.of
        match feature.rule:
            case "difference":
                return made[of[0]] - made[of[1]]
            case "wise_magnitude":
                return self._magnitude(of[0])
            case "wise_colour":
                return self._magnitude(of[0]) - self._magnitude(of[1])
            case "light_curve":
                return self._light_curve(of[0])
            case "line_strength":
                intensity, error = self.gas.values[of[1]], self.gas.values[of[2]]
                return Measure(np.arcsinh(intensity / error), [*self._line(of[0], of[1]), _unless_positive(error)])
            case "line_width":
                width = self.gas.values[of[1]]
                return Measure(np.log(width), [*self._line(of[0], of[1]), _unless_positive(width)])
            case _:
                plain = transformed(self.dust[of[0]], feature.rule)
                return Measure(plain.values, plain.objections + [_unless_positive(self.dust[name]) for name in of[1:]])

    def _magnitude(self, band: str) -> Measure:
        values = self.anchors.values
        magnitude = values[f"{band}mpro"]
        objections = [
            (np.isnan(magnitude), "absent"),
            ((values["ext_flg"] != 0) | ~self.anchors.clean[band], "failed_quality"),
            (~(values[f"{band}snr"] >= self.protocol.catalogues.anchor.min_snr), "censored"),
        ]
        return Measure(magnitude, objections)

    def _light_curve(self, statistic: str) -> Measure:
        position = self.anchors.position
        unsupported = spread(self.curves.supported, position) != 1
        objections = [(self.neowise_rows == 0, "absent"), (unsupported, "failed_quality")]
        return Measure(spread(self.curves.statistics[statistic], position), objections)

    def _line(self, form: str, quantity: str) -> list[Objection]:
        gas = self.gas
        return [
            (gas.edges == 0, "absent"),
            (~gas.unambiguous, "ambiguous"),
            (np.isnan(gas.values[form]), "absent"),
            (~np.isin(gas.values[form], self.protocol.catalogues.molecular.fit_forms), "censored"),
            (np.isnan(gas.values[quantity]), "absent"),
        ]


def _unless_positive(values: Floats) -> Objection:
    return ~(values > 0), "failed_quality"
