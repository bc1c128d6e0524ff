"""Simulated MALT90 records, under VizieR's column names."""

import numpy as np

from viewrank.arrays import Floats, Ints
from viewrank.cohort.sky import SkyIndex
from viewrank.spec.protocol import Protocol
from viewrank.surveys.simulation.clumps import Columns, Sky, nearby
from viewrank.surveys.simulation.plan import Counts


def malt90_rows(random: np.random.Generator, sky: Sky, counts: Counts, piece: int, protocol: Protocol) -> Columns:
    rule = protocol.catalogues.molecular
    clump, labelled = _targets(random, sky, counts, protocol)
    glon, glat = nearby(random, sky.glon[clump], sky.glat[clump], random.rayleigh(7, len(clump)).clip(max=25))
    # A second velocity at a position makes its clump ambiguous.
    doubled = np.arange(labelled, min(len(clump), labelled + counts.second_records))
    position = np.concatenate([np.arange(len(clump)), doubled])
    size, activity = len(position), sky.activity[clump[position]]
    suffix = np.select([np.arange(size) >= len(clump), np.isin(position, doubled)], ["B", "A"], "S")
    columns: Columns = {
        "ID": [f"{protocol.simulated_prefix}{piece}-{number}" for number in range(size)],
        "Name": [
            f"{protocol.simulated_prefix}{glon[at]:07.3f}{glat[at]:+07.3f}_{end}"
            for at, end in zip(position, suffix, strict=True)
        ],
        "GLON": glon[position].round(4),
        "GLAT": glat[position].round(4),
    }
    for feature in protocol.features:
        if feature.rule == "line_strength":
            columns |= _line(random, feature.of[0].removeprefix("NG"), activity)

    richness = activity + random.normal(0, 0.45, size)
    rich = richness > 1.2
    order = np.argsort(-richness[:labelled])
    rich[order] = np.arange(labelled) < counts.positives
    flags = np.where(rich & (random.random((len(rule.withheld), size)) < 0.5), rule.detected, rule.not_detected)
    flags[0, rich] = rule.detected
    flags[-1, order[counts.positives : counts.positives + counts.marginal]] = "M"
    return columns | dict(zip(rule.withheld, flags, strict=True))


def _targets(random: np.random.Generator, sky: Sky, counts: Counts, protocol: Protocol) -> tuple[Ints, int]:
    """The clumps observed: parents that will be unambiguous (and how many), ambiguous parents, then other clumps."""
    in_survey = (sky.glon >= 300) & (sky.glon < 357) | (sky.glon >= 3) & (sky.glon < 20)
    reach = 2 * protocol.catalogues.molecular.radius_arcsec
    neighbours = SkyIndex(sky.glon, sky.glat, reach, protocol.sky).pairs(sky.glon, sky.glat)
    eligible = np.flatnonzero(in_survey & (np.bincount(neighbours.point, minlength=len(in_survey)) == 1))
    brightest = eligible[np.argsort(-(sky.activity[eligible] + random.normal(0, 2.0, len(eligible))))]
    labelled = counts.positives + counts.negatives + counts.marginal
    parents = random.permutation(brightest[brightest < counts.parents][: labelled + counts.ambiguous])
    others = brightest[brightest >= counts.parents][: max(0, counts.positions - len(parents))]
    return np.concatenate([parents, others]), min(labelled, len(parents))


def _line(random: np.random.Generator, line: str, activity: Floats) -> Columns:
    size = len(activity)
    area, error = np.exp(0.55 * activity + random.normal(0.3, 0.4, size)), random.uniform(0.15, 0.3, size)
    width = np.exp(0.9 + 0.15 * activity + random.normal(0, 0.25, size))
    fitted = area > 3.5 * error
    return {
        f"NG{line}": np.where(fitted, random.choice(["1.0", "2.0", "3.0"], size), "-1.0"),
        f"II{line}": np.where(fitted, area.round(2), 0.0),  # no fit is written as zeros
        f"e_II{line}": np.where(fitted, error.round(2), 0.0),
        f"FWHM{line}": np.where(fitted, np.where(random.random(size) < 0.03, np.nan, width.round(2)), 0.0),
    }
