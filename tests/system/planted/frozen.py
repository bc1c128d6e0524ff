"""Faults in the frozen study."""

import inspect
import math
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from msgspec import structs

from system.planted.hooks import Fault, after, around, given, in_protocol, in_shipped, with_value

COMPARISON_SEED = 20261012


def without_last_part(inputs):
    inputs.parts["neowise"].pop()


def away_from_zero(clumps):
    """As a matcher that does not wrap would see them."""
    return replace(clumps, glon=np.where(clumps.glon > 359.99, 359.9, clumps.glon))


def with_shared_records(edges):
    only_edge = (edges.parent >= 0) & (edges.per_parent[edges.parent] == 1)
    edges.record_of[edges.parent[only_edge]] = edges.pairs.target[only_edge]


def all_different(spellings):
    return pa.chunked_array([list(map(str, range(len(spellings))))], pa.string())


def over_n(statistics, visits, used, anchors):
    n = np.bincount(visits.anchor[used], minlength=anchors)
    statistics["scatter"] = np.log1p(np.expm1(statistics["scatter"]) * (n - 1) / n)


def colour_reversed(feature):
    return structs.replace(feature, of=feature.of[::-1]) if feature.rule == "wise_colour" else feature


def with_the_label(measurements, self):
    measurements.features[self.labels() == 1, -1] += 1


def unknown_as_negative(labels, edges):
    labels[edges.unambiguous & (labels == -1)] = 0


def each_row_alone(right, sky, group, rule):
    return replace(right(sky, np.arange(len(group)), rule), group=group)


def on_every_row(name):
    def wrong(right, *arguments):
        bound = inspect.signature(right).bind(*arguments).arguments
        return right(**bound | {"training": np.arange(len(bound["features"]))})

    return around(name, wrong)


def sample_deviation(moments, references):
    return moments[0], moments[1] * math.sqrt(len(references) / (len(references) - 1))


def nudged_coefficient(ranker):
    ranker.coefficients[-1] += 2e-4


def nudged_score(fitted):
    fitted.scores[0, 500] += 5e-7


def jittered(fitted):
    fitted.scores[2, ::2] *= 1 + 1e-15


def split_at_the_mean(right, *arguments):
    with patch("numpy.median", np.mean):
        return list(right(*arguments))


def ties_as_wins(right, labels, scores):
    return right(labels, scores if scores is None else np.where(labels == 1, np.nextafter(scores, np.inf), scores))


def with_labels_reversed(right, readout, *arguments):
    with patch.object(readout, "_test", [labels[::-1] for labels in readout._test]):
        return list(right(readout, *arguments))


FAULTS = [
    # Inputs and custody
    Fault("an input part left out", "input-set", after("find_inputs", without_last_part)),
    Fault(
        "a registered part never read",
        "light-curve",
        given("Catalogue.stream", self=lambda catalogue: replace(catalogue, parts=catalogue.parts[:1])),
    ),
    Fault(
        "a gate loosened in the spec",
        "spec-mismatch",
        in_shipped("protocol.toml", "min_gain = 0.10", "min_gain = 0.01"),
    ),
    Fault("a tolerance loosened", "spec-mismatch", in_shipped("tolerances.v1.toml", "replay = 1e-7", "replay = 1e-2")),
    Fault("a budget raised in secret", "spec-mismatch", in_shipped("budgets.v1.toml", "mib = 256", "mib = 999")),
    Fault("a control left out", "controls", after("run_controls", lambda controls: dict(list(controls.items())[1:]))),
    Fault("simulated rows called real", "registration", after("is_simulated", lambda _: False)),
    # Association
    Fault("a dropped clump", "population", after("order_of_ids", lambda order: order[:-1])),
    Fault(
        "exactly 4 kpc left out", "population", in_protocol("catalogues.parent.max_distance_kpc", math.nextafter(4, 0))
    ),
    Fault("a molecular match lost at 0 degrees", "molecular-match", given("find_edges", clumps=away_from_zero)),
    Fault("a shared record used", "ledger", after("find_edges", with_shared_records)),
    Fault("the farthest anchor", "anchor", given("at_nearest", apart=np.negative)),
    Fault("duplicate exposures kept", "light-curve", given("_distinct_in_time_order", spellings=all_different)),
    Fault(
        "blended exposures kept",
        "light-curve",
        after("Rows.numbers", lambda values, name: np.minimum(values, 1) if name == "nb" else values),
    ),
    Fault("no error floor", "light-curve", in_protocol("catalogues.temporal.error_floor_mag", 0.0)),
    # Features and labels
    Fault("chi-square over n", "feature", after("neowise._statistics", over_n)),
    Fault("a colour reversed", "feature", given("Survey._feature", feature=colour_reversed)),
    Fault("upper limits as detections", "feature", in_protocol("catalogues.anchor.min_snr", 0.0)),
    Fault("a withheld tracer as a feature", "feature", after("Survey.measure", with_the_label)),
    Fault("a wrong reason", "feature", in_protocol("reasons.ambiguous", 1)),
    Fault("an unknown turned negative", "label", after("malt90.read_labels", unknown_as_negative)),
    # Splits
    Fault("a split group", "split", around("splits.strips", each_row_alone)),
    Fault("no buffer", "split", after("in_buffer", lambda inside: np.zeros_like(inside))),
    Fault(
        "the buffer on a 50-degree period", "split", given("in_buffer", longitude=lambda x: x % 50, period=lambda _: 50)
    ),
    # Models
    Fault("scaling fitted on held-out rows", "scaling", on_every_row("fit_scaling")),
    Fault("a basis fitted on held-out rows", "completion", on_every_row("_learn_subspaces")),
    Fault("19 iterations", "completion", in_protocol("embedding.iterations", 19)),
    Fault("views not weighted", "completion", after("view_weights", lambda weights: np.ones_like(weights))),
    Fault("another encoder ridge", "encoding", in_protocol("embedding.encoder_ridge", 0.0101)),
    Fault("a sample deviation", "design", after("mean_and_deviation", sample_deviation)),
    Fault(
        "held-out labels in training",
        "fold",
        after("Cohort.references", lambda _, self: np.flatnonzero(self.labels >= 0)),
    ),
    Fault("wrong class weights", "kernel-fit", after("class_weights", lambda weights: 2 * weights)),
    Fault("a mean for the width", "kernel-width", after("kernel.median", lambda _, values: float(values.mean()))),
    Fault("another ridge", "kernel-fit", in_protocol("kernel.ridge", 1.001)),
    Fault(
        "linear coefficients nudged inside the certificate", "logistic-fit", after("Logistic.fit", nudged_coefficient)
    ),
    Fault("one score nudged", "score", after("fit_folds", nudged_score)),
    Fault("jitter between equal rows", "tie", after("fit_folds", jittered)),
    Fault("a sound fold called failed", "fold", in_protocol("logistic.certificate", 0.0)),
    # The readout
    Fault(
        "a flipped tie",
        "selection",
        around("reviews.highest", lambda right, scores, n: right(scores[:, ::-1], n)[:, ::-1]),
    ),
    Fault("floor for ceil", "selection", after("review_budget", lambda _, rows: max(1, rows // 20))),
    Fault(
        "unknowns dropped from the review load",
        "selection",
        after("Reviews.of", lambda reviews: replace(reviews, of_all=reviews.of_cohort)),
    ),
    Fault("another seed", "draws", given("resampling_of", seed=lambda seed: seed + (seed == COMPARISON_SEED))),
    Fault(
        "the weaker baseline", "endpoint", after("judge", lambda it: replace(it, endpoint=max(it.differences.values())))
    ),
    Fault("a 90% interval", "interval", in_protocol("bootstrap.level", 0.9)),
    Fault("a loosened gate", "verdict", in_protocol("gates.min_gain", 0.0)),
    Fault("a flattering verdict", "verdict", after("Judgement.verdict", lambda _: "supported")),
    Fault("strata split at the mean", "summary", around("strata.strata", split_at_the_mean)),
    Fault("caveats dropped", "summary", after("caveats_of", lambda caveats: caveats[1:])),
    # The ablation
    Fault("every contrast with the default ridge", "kernel-fit", after("ridge_of", lambda _, self: self.kernel.ridge)),
    Fault(
        "every rank from one completion",
        "completion",
        after("rank_of", lambda rank, self: rank and self.embedding.rank),
    ),
    Fault("ties counted as wins", "contrast", around("metrics.measure", ties_as_wins)),
    Fault("contrasts on the comparison's draws", "draws", given("resampling_of", seed=lambda _: COMPARISON_SEED)),
    Fault(
        "label subsets in another order",
        "label-curve",
        given("nested_subsets", protocol=lambda protocol: with_value(protocol, "seeds.ablation", 0)),
    ),
    Fault("labels permuted across tiles", "permutation", given("shuffle_within_tiles", tile=np.zeros_like)),
    Fault("permuted held-out labels", "permutation", around("_Readout.permutations", with_labels_reversed)),
    Fault(
        "a diagnosis of choice",
        "diagnosis",
        after("diagnose", lambda diagnosis: structs.replace(diagnosis, result="consistent_with_overfit")),
    ),
]
