"""Small simulated cohorts, tables and catalogues, built so that a test controls every row."""

import csv

import numpy as np
import pytest
from msgspec.structs import replace

from viewrank.cohort.inputs import find_inputs
from viewrank.spec import load_spec
from viewrank.spec.protocol import Method, SplitRule
from viewrank.spec.table_study import Feature, View
from viewrank.study.ablation import SavedComparison, ablate
from viewrank.study.cohort import Cohort, Population
from viewrank.study.comparison import compare
from viewrank.study.splits import make_splits
from viewrank.study.summaries import Study
from viewrank.surveys.survey import Survey

SPEC = load_spec()
FROZEN = SPEC.protocol
STUDY = Study("simulated", "", "", "", False, "table", True, "")
ARCSEC = 1 / 3600

TWO_VIEWS = replace(
    FROZEN,
    views=tuple(
        View(view, tuple(Feature(name, "none", ()) for name in names)) for view, names in [("x", "abc"), ("y", "de")]
    ),
    bypass=("a",),
    stratify_by=("a",),
    splits=SplitRule(10, 3, 1),
    embedding=replace(FROZEN.embedding, rank=2),
    comparison=replace(FROZEN.comparison, methods=FROZEN.comparison.methods[:3]),
    ablation=replace(
        FROZEN.ablation,
        permutations=2,
        methods=(Method("availability", masks=("all",)), Method("rank9", "more_capacity", latent=("all",), rank=9)),
    ),
)


def cohort_of(longitude, features, labels, protocol=TWO_VIEWS):
    ids = [f"SIM{row:05}" for row in range(len(labels))]
    splits = make_splits({"glon": longitude}, [], protocol)
    population = Population(ids, {"glon": longitude}, splits, np.ones(len(ids), bool))
    return Cohort(population, features, np.isnan(features).astype(np.int8), np.asarray(labels, np.int8))


def random_rows(seed, size=300, tiles=6):
    """Longitudes, five features with gaps and a view that is often absent, and labels."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=size)
    features = hidden[:, None] + random.normal(size=(size, 5))
    features[random.random(features.shape) < 0.1] = np.nan
    features[random.random(size) < 0.4, 3:] = np.nan
    labels = np.where(random.random(size) < 0.25, -1, hidden > 0.8)
    return random.uniform(0, 10 * tiles, size), features, labels


def both_studies(cohort, protocol=TWO_VIEWS):
    comparison = compare(cohort, protocol, STUDY)
    saved = SavedComparison(STUDY, cohort, comparison.fitted.models, comparison.fitted.scores)
    return comparison, ablate(saved, protocol, SPEC.tolerances.replay)


def write_csv(path, rows, columns=None):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def clump(name="A", glon=15.0, glat=0.0, ra=100.0, dec=0.0, **changes):
    values = dict.fromkeys(SPEC.columns.catalogues["higal"].columns, 1)
    return values | {"designation": name, "glon": glon, "glat": glat, "ra": ra, "dec": dec} | changes


def record(glon=15.0, glat=0.0, **changes):
    values = {name: "N" if name.startswith("D") else 1 for name in SPEC.columns.catalogues["malt90"].columns}
    return values | {"ID": "", "GLON": glon, "GLAT": glat} | changes


def source(ra=100.0, dec=0.0, **changes):
    bands = {f"w{band}{kind}": value for band in (1, 2, 3, 4) for kind, value in [("mpro", 14 - band**2), ("snr", 9)]}
    return {"designation": "J", "ra": ra, "dec": dec, **bands, "cc_flags": "0000", "ext_flg": 0} | changes


def exposure(mjd=57000.0, ra=100.0, dec=0.0, **changes):
    good = {"w2mpro": 12.0, "w2sigmpro": 0.1, "w2snr": 9, "qual_frame": 10, "nb": 1, "cc_flags": "0000"}
    return {"ra": ra, "dec": dec, "mjd": mjd, **good} | changes


def write_survey(folder, higal=None, malt90=(), allwise=(), neowise=()):
    folder.mkdir(exist_ok=True)
    catalogues = {"higal": higal or [clump()], "malt90": malt90, "allwise": allwise, "neowise": neowise}
    for (name, rows), example in zip(catalogues.items(), (clump(), record(), source(), exposure()), strict=True):
        write_csv(folder / f"{name}.csv", rows, list(example))
    return folder


class Read:
    """All that the catalogue route makes of a DATA folder."""

    def __init__(self, folder):
        survey = Survey(find_inputs(folder, SPEC), SPEC)
        self.population, self.measured, self.labels = survey.population, survey.measure(), survey.labels().tolist()
        self.screens = self.measured.records["screens"]

    def feature(self, name):
        """Each row's value, or the name of the reason that it is missing."""
        column = FROZEN.feature_names.index(name)
        names = {getattr(FROZEN.reasons, reason): reason for reason in FROZEN.reasons.__struct_fields__}
        pairs = zip(self.measured.features[:, column], self.measured.reasons[:, column], strict=True)
        return [names[code] if np.isnan(value) else pytest.approx(value, abs=1e-9) for value, code in pairs]

    def ledger(self, name):
        return self.measured.ledgers[name].to_pydict()


def table_study(folder, views, features, folds=5, tile_width=10, size=700, seed=0):
    """A simulated table around the whole circle, and the text of its spec."""
    random = np.random.default_rng(seed)
    hidden, names = random.normal(size=size), [f"f{column}" for column in range(features)]
    values = (hidden[:, None] + random.normal(size=(size, features))).round(4)
    members = np.array_split(np.arange(features), views)
    for columns in members[1:]:
        values[np.ix_(random.random(size) < 0.4, columns)] = np.nan
    longitude = np.append([359.5, 0.5], random.uniform(0, 360, size - 2).round(4))
    label = np.where(random.random(size) < 0.4, "", np.where(hidden > 0.9, "yes", "no"))
    rows = [
        {"name": f"SIM{row:04}", "l": longitude[row], "label": label[row], **dict(zip(names, values[row], strict=True))}
        for row in range(size)
    ]
    listed = "".join(f"v{view} = {[names[column] for column in columns]}\n" for view, columns in enumerate(members))
    spec = (
        f"splits = {{ folds = {folds}, tile_width_deg = {tile_width} }}\n"
        '[table]\nid = "name"\nlongitude = "l"\nbypass = ["f0"]\n'
        'label = { column = "label", positive = ["yes"], negative = ["no"], role = "simulated" }\n'
        f"[table.views]\n{listed}"
    )
    return write_csv(folder / "table.csv", rows), spec
