"""Wrong workers. Each is the real worker with a line changed, so its files agree with each other and their hashes."""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    code: str  # the checker's first finding
    file: str
    right: str
    wrong: str


def in_protocol(name, code, change):
    """The worker registers the frozen protocol, and then follows another."""
    section, _, setting = change.partition(".")
    altered = f"replace(protocol, {section}=replace(protocol.{section}, {setting}))"
    return Fault(name, code, "spec/loading.py", "protocol=protocol,", f"protocol={altered},")


FAULTS = [
    # Inputs and custody
    Fault("an input part left out", "?", "tables/files.py", "    return parts\n", "    return parts[:1]\n"),
    Fault(
        "a registered part never read",
        "?",
        "tables/reader.py",
        "for path in self.parts:",
        "for path in self.parts[:1]:",
    ),
    Fault("a gate loosened in the spec", "?", "shared_specs/protocol.toml", "min_gain = 0.10", "min_gain = 0.01"),
    Fault("a tolerance loosened", "?", "shared_specs/tolerances.v1.toml", "replay = 1e-7", "replay = 1e-2"),
    Fault("a budget raised in secret", "?", "shared_specs/budgets.v1.toml", "memory_mib = 256", "memory_mib = 999"),
    Fault("a control left out", "?", "controls.py", "in spec.artifacts.controls}", "in spec.artifacts.controls[1:]}"),
    Fault(
        "simulated rows called real", "?", "study/cohort.py", "return any(name.startswith", "return all(name.startswith"
    ),
    # Association
    Fault(
        "a dropped clump",
        "?",
        "catalogues/higal.py",
        "order = order_of_ids(designations.take(parents))",
        "order = order_of_ids(designations.take(parents))[:-1]",
    ),
    Fault("exactly 4 kpc left out", "?", "catalogues/higal.py", "(distance <= rule.max", "(distance < rule.max"),
    Fault("a molecular match lost at 0 degrees", "?", "catalogues/sky.py", "[-720.0, -360.0, 0.0, 360.0]", "[0.0]"),
    Fault("a shared record used", "?", "catalogues/molecular.py", "[record] == 1)", "[record] >= 1)"),
    Fault("the farthest anchor", "?", "catalogues/anchors.py", "(dec, ra, ~tied, parent)", "(dec, ra, tied, parent)"),
    Fault("duplicate exposures kept", "?", "catalogues/neowise.py", "slots[1:][repeats]", "slots[:0]"),
    Fault("blended exposures kept", "?", "catalogues/neowise.py", 'numbers("nb") == 1', 'numbers("nb") >= 1'),
    Fault("no error floor", "?", "catalogues/light_curves.py", " + rule.error_floor_mag**2", ""),
    # Features and labels
    Fault("chi-square over n", "?", "catalogues/light_curves.py", "minlength=anchors) - 1)", "minlength=anchors))"),
    Fault(
        "a colour reversed",
        "?",
        "catalogues/survey.py",
        "magnitude(first).minus(anchors.magnitude(last))",
        "magnitude(last).minus(anchors.magnitude(first))",
    ),
    Fault(
        "upper limits as detections",
        "?",
        "catalogues/anchors.py",
        ">= self._protocol.catalogues.anchor.min_snr",
        ">= 0",
    ),
    Fault(
        "a withheld tracer as a feature",
        "?",
        "stages.py",
        "    measurements = source.measure()\n",
        "    measurements = source.measure()\n    measurements.features[labels == 1, -1] += 1\n",
    ),
    Fault("a wrong reason", "?", "catalogues/molecular.py", "= codes.ambiguous", "= codes.absent"),
    Fault(
        "an unknown turned negative",
        "?",
        "catalogues/molecular.py",
        "(flags == rule.not_detected).all",
        "(flags != rule.detected).all",
    ),
    # Splits
    Fault("a split group", "?", "study/splits.py", "fold = tile[group] % rule.folds", "fold = tile % rule.folds"),
    Fault("no buffer", "?", "study/splits.py", " & ~in_buffer(longitude, k, rule)", ""),
    Fault(
        "the buffer on a 50-degree period",
        "?",
        "study/splits.py",
        "in_buffer(longitude, k, rule)",
        "in_buffer(longitude % 50, k, rule, 50)",
    ),
    # Models
    Fault(
        "scaling fitted on held-out rows",
        "?",
        "study/folds.py",
        "fit_scaling(training,",
        "fit_scaling(cohort.features,",
    ),
    Fault(
        "a basis fitted on held-out rows",
        "?",
        "study/folds.py",
        "_learn_subspaces(training)",
        "_learn_subspaces(cohort.features.copy())",
    ),
    in_protocol("19 iterations", "?", "embedding.iterations=19"),
    Fault("views not weighted", "?", "study/folds.py", "** -0.5]", "** 0.0]"),
    in_protocol("another encoder ridge", "?", "embedding.encoder_ridge=0.0101"),
    Fault("a sample deviation", "?", "study/folds.py", "std(axis=0)", "std(axis=0, ddof=1)"),
    Fault("held-out labels in training", "?", "study/cohort.py", "self.population.splits.train[fold] & (", "("),
    Fault(
        "wrong class weights",
        "?",
        "study/rankers.py",
        "(2.0 * np.bincount(labels)[labels])",
        "(1.0 * np.bincount(labels)[labels])",
    ),
    Fault(
        "a mean for the width",
        "?",
        "study/rankers.py",
        "    middle = len(values) // 2\n",
        "    return float(values.mean())\n",
    ),
    in_protocol("another ridge", "?", "kernel.ridge=1.001"),
    Fault(
        "linear coefficients nudged inside the certificate",
        "?",
        "study/rankers.py",
        "    ).x\n",
        "    ).x\n    parameters[-2] += 2e-4\n",
    ),
    Fault(
        "one score nudged",
        "?",
        "study/comparison.py",
        "    return fitted\n",
        "    fitted.scores[0, 500] += 5e-7\n    return fitted\n",
    ),
    Fault(
        "jitter between equal rows",
        "?",
        "study/comparison.py",
        "    return fitted\n",
        "    fitted.scores[2, ::2] *= 1 + 1e-15\n    return fitted\n",
    ),
    Fault("a sound fold called failed", "?", "study/rankers.py", "<= rule.certificate", "<= 0"),
    # The readout
    Fault(
        "a flipped tie", "?", "study/reviews.py", "tied.cumsum(axis=1) <=", "tied[:, ::-1].cumsum(axis=1)[:, ::-1] <="
    ),
    Fault(
        "floor for ceil",
        "?",
        "study/reviews.py",
        "ceil(exact(rule.fraction) * rows)",
        "max(1, int(exact(rule.fraction) * rows))",
    ),
    Fault(
        "unknowns dropped from the review load",
        "?",
        "study/reviews.py",
        "select(scores, tile, scored, rule))",
        "of_cohort)",
    ),
    Fault("another seed", "?", "study/comparison.py", "protocol.seeds.comparison", "protocol.seeds.comparison + 1"),
    Fault("the weaker baseline", "?", "study/verdict.py", "least_gain = min(", "least_gain = max("),
    in_protocol("a 90% interval", "?", "bootstrap.level=0.9"),
    in_protocol("a loosened gate", "?", "gates.min_gain=0.0"),
    Fault("a flattering verdict", "?", "study/verdict.py", 'else "no_gain_demonstrated"', 'else "supported"'),
    Fault("strata split at the mean", "?", "study/strata.py", "np.median(", "np.mean("),
    Fault("caveats dropped", "?", "study/summaries.py", "if caveat.study == study]", "if caveat.study == study][1:]"),
    # The ablation
    Fault(
        "every contrast with the default ridge",
        "?",
        "spec/protocol.py",
        "method.ridge or self.kernel.ridge",
        "self.kernel.ridge",
    ),
    Fault(
        "every rank from one completion",
        "?",
        "spec/protocol.py",
        "(method.rank or self.embedding.rank)",
        "self.embedding.rank",
    ),
    Fault(
        "ties counted as wins",
        "?",
        "study/metrics.py",
        "beaten.sum() + beaten_or_tied.sum()",
        "2 * beaten_or_tied.sum()",
    ),
    Fault(
        "contrasts on the comparison's draws",
        "?",
        "study/ablation.py",
        "protocol.seeds.ablation, protocol.bootstrap",
        "protocol.seeds.comparison, protocol.bootstrap",
    ),
    Fault(
        "label subsets in another order",
        "?",
        "study/label_curves.py",
        "{protocol.seeds.ablation}:",
        "{protocol.seeds.ablation}-",
    ),
    Fault(
        "labels permuted across tiles",
        "?",
        "study/ablation.py",
        "shuffle_within_tiles(fold.labels, tile,",
        "shuffle_within_tiles(fold.labels, 0 * tile,",
    ),
    Fault(
        "permuted held-out labels",
        "?",
        "study/ablation.py",
        "measure(self._test[index], fold.shuffled",
        "measure(self._test[index][::-1], fold.shuffled",
    ),
    Fault("a diagnosis of choice", "?", "study/diagnosis.py", "_RESULTS[overfit, underfit]", "_RESULTS[True, False]"),
]
