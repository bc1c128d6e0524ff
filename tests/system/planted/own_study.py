"""Faults in a user's study, and the simulated catalogues that they are planted on."""

import numpy as np
import pyarrow as pa
from msgspec import structs
from pyarrow.csv import write_csv

from system.planted.hooks import Fault, after, around, given, in_protocol, together, with_value
from viewrank.study.methods.trees import LEAF, UNREACHED, Trees

SPEC = """
name = "planted"
splits.folds = 2
[table]
file = "stars.csv"
id = "name"
ra = "ra"
dec = "dec"
bypass = ["flux"]
label = { positive_if = "z > 1", negative_if = "z <= 1", role = "simulated" }
[table.views]
own = ["flux", "size"]
optical = [{ name = "colour", value = "optical.g - optical.r", where = "optical.error < 0.8" }]
[join.optical]
file = "optical.csv"
ra = "ra"
dec = "dec"
radius_arcsec = 2
[join.images]
file = "images.csv"
key = "source_id"
on = "source_id"
[candidate]
embedding = ["images.e1", "images.e2"]
trained_on = "nothing: it is simulated"
[baselines.grade]
scores = "grade"
trained_on = "nothing: it is simulated"
"""


def write_catalogues(folder, rows):
    """Every star has two optical sources within the radius, a key that no double can hold, and one of three grades."""
    random = np.random.default_rng(1)
    z, ra, dec = random.normal(size=rows), random.uniform(10, 40, rows), random.uniform(20, 50, rows)
    ra[1::2], dec[1::2] = ra[::2], dec[::2] + 0.12  # close pairs, for the buffer to part
    keys = 2**53 + 1 + 8 * np.arange(rows)

    def noisy(noise, signal=z):
        return (signal + noise * random.normal(size=len(signal))).round(3)

    tables = {
        "stars": {"name": [f"SIM{row:04}" for row in range(rows)], "ra": ra, "dec": dec, "z": z, "source_id": keys}
        | {"flux": noisy(1), "size": noisy(3), "grade": np.digitize(noisy(1), [0, 1])},
        "optical": {"ra": np.tile(ra, 2), "dec": np.concatenate([dec + 0.5 / 3600, dec - 1.5 / 3600])}
        | {"g": noisy(2, np.tile(z, 2)), "r": noisy(1, np.zeros(2 * rows)), "error": random.random(2 * rows)},
        "images": {"source_id": keys - (np.arange(rows) % 10 == 0), "e1": noisy(0.5), "e2": noisy(2)},
    }
    for name, columns in tables.items():
        write_csv(pa.table(columns), folder / f"{name}.csv")
    return folder


def stopped_early(trees):
    """The arrays keep their shape."""
    for array in vars(trees).values():
        array[-10:] = 0
    trees.feature[-10:], trees.feature[-10:, 0] = UNREACHED, LEAF


def without_last_column(bins):
    bins[:, -1] = 0


def trees_on_held_out_rows():
    cohorts = []

    def refit(ranker, self, method, design):
        if method.ranker == "trees":
            labels = cohorts[-1].labels[np.concatenate([self.references, self.held_out])]
            return Trees(design.matrix(np.arange(len(labels))), self.protocol).fit(labels, method)

    return together(
        given("Fold.__init__", cohort=lambda cohort: cohorts.append(cohort) or cohort), after("Fold.ranker", refit)
    )


def leaked_to(name):
    def leak(method):
        return structs.replace(method, values=(*method.values, "embedding")) if method.name == name else method

    def in_methods(protocol):
        return with_value(protocol, "comparison.methods", tuple(map(leak, protocol.comparison.methods)))

    return after("with_own_methods", in_methods)


def without_a_baseline(protocol):
    methods = tuple(method for method in protocol.comparison.methods if method.name != "without_embedding")
    return with_value(protocol, "comparison.methods", methods)


def as_floats(keys):
    return pa.array([str(int(float(key))) if key.isdigit() else key for key in keys.to_pylist()])


def with_the_labels_column(right, catalogues, parents, *arguments):
    measurements = right(catalogues, parents, *arguments)
    measurements.features[:, 1] = catalogues[None].gather(parents.numbered, ["z"]).numbers("z")
    return measurements


def flattering_limit(right, flips, gains, positives):
    limits = [right(flips, [gain], positives) for gain in gains]
    return max(lower for lower, _ in limits), min(upper for _, upper in limits)


FAULTS = [
    # Joins and expressions
    Fault("the second-nearest match", "join", given("at_nearest", apart=np.negative)),
    Fault("a key compared as a float", "join", after("Rows.keys", as_floats)),
    Fault("a cut ignored", "feature", given("Cells.feature", where=lambda _: None)),
    Fault("a label's column used as a feature", "feature", around("features.measure", with_the_labels_column)),
    # Splits
    Fault("blocks of a finer order", "split", after("standard_order", lambda order: order + 1)),
    Fault("blocks dealt by their number", "split", after("deal", lambda _, tile, folds: tile % folds)),
    Fault("half the buffer", "split", given("beyond_buffer", buffer_deg=lambda buffer: buffer / 2)),
    # Baselines
    Fault("trees with fewer rounds", "trees", in_protocol("trees.rounds", 90)),
    Fault("trees stopped early", "trees", after("Trees.fit", stopped_early)),
    Fault("trees with larger leaves", "trees", in_protocol("trees.min_leaf_rows", 12)),
    Fault("trees with a dropped feature", "trees", after("Trees._bins", without_last_column)),
    Fault("trees on shuffled labels", "trees", given("Trees.fit", labels=lambda labels: np.roll(labels, 1))),
    Fault("trees on held-out rows", "trees", trees_on_held_out_rows()),
    Fault("the candidate's columns leaked to the trees", "trees", leaked_to("trees")),
    Fault("the candidate's columns leaked to the kernel", "kernel-width", leaked_to("nonlinear")),
    Fault("a missing baseline", "file-malformed", after("with_own_methods", without_a_baseline)),
    # The verdict
    Fault("ties broken by ID", "selection", given("reviews.select", tie_rank=lambda _: None)),
    Fault("reviews by block", "selection", in_protocol("review.within", "tile")),
    Fault("a sign-flip interval of 90%", "interval", in_protocol("bootstrap.level", 0.9)),
    Fault("the lower limit against the weakest baseline", "interval", around("SignFlips.interval", flattering_limit)),
]

# These need over 2,000 training labels.
LANDMARK_FAULTS = [
    Fault("landmarks chosen by ID", "kernel-width", given("learner_for", hash_rank=np.sort)),
    Fault("landmarks with another jitter", "kernel-fit", in_protocol("landmarks.jitter", 1e-2)),
]
