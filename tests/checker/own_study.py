"""A small simulated study of format 2: a table, a join by position, and labels and scores joined by key."""

import numpy as np
import pandas

ROWS = 240
STANDARD = """
name = "simulated-joins"
splits.folds = 2
embedding.rank = 2
review.fraction = 0.2

[table]
file = "stars.csv"
id = "name"
ra = "ra"
dec = "dec"
bypass = ["size"]
label = { column = "spectra.kind", positive = ["rare"], negative = ["common"], role = "a simulated class" }
views.optical = ["size", { name = "colour", value = "blue - red" }]
views.infrared = [{ column = "survey.flux", transform = "log10" }]

[join.survey]
file = "survey.csv"
ra = "ra"
dec = "dec"
radius_arcsec = 2

[join.spectra]
file = "spectra.csv"
key = "name"
"""
# It is checked hundreds of times, so it has few draws and methods.
BRIEF = f"""
budgets.cumulative_seconds = 5000
bootstrap.draws = 1000
ablation.methods = [{{ name = "simpler", role = "less_capacity", values = ["bypass"], ridge = 10.0 }}]
{STANDARD}
[join.guesses]
file = "guesses.csv"
key = "name"

[baselines.rival]
scores = "guesses.guess"
trained_on = "nothing: it is simulated"
"""


def write_data(folder):
    generator = np.random.default_rng(1)
    names = [f"SIM{row:04}" for row in range(ROWS)]
    ra, dec = generator.uniform(0, 360, ROWS), generator.uniform(-60, 60, ROWS)
    is_rare = generator.random(ROWS) < 0.3
    size, blue, red, flux, guess = generator.normal(size=(5, ROWS)) + is_rare * np.array([[1], [1], [0], [1], [1]])
    stars = {"name": names, "ra": ra, "dec": dec, "size": size, "blue": blue, "red": red}
    survey = {"ra": ra, "dec": dec + 1e-4, "flux": 10**flux}
    spectra = {"name": names, "kind": np.where(is_rare, "rare", "common")}
    guesses = {"name": names, "guess": guess}
    tables = {"stars": (stars, 1), "survey": (survey, 0.8), "spectra": (spectra, 0.5), "guesses": (guesses, 0.9)}
    for name, (columns, share) in tables.items():
        pandas.DataFrame(columns)[generator.random(ROWS) < share].to_csv(folder / f"{name}.csv", index=False)
    return folder
