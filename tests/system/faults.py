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
    Fault("an input part left out", "input-set", "cohort/inputs.py", "    return parts\n", "    return parts[:1]\n"),
    Fault(
        "a registered part never read",
        "light-curve",
        "io/reader.py",
        "for path in self.parts:",
        "for path in self.parts[:1]:",
    ),
    Fault(
        "a gate loosened in the spec",
        "spec-mismatch",
        "shared_specs/protocol.toml",
        "min_gain = 0.10",
        "min_gain = 0.01",
    ),
    Fault("a tolerance loosened", "spec-mismatch", "shared_specs/tolerances.v1.toml", "replay = 1e-7", "replay = 1e-2"),
    Fault(
        "a budget raised in secret",
        "spec-mismatch",
        "shared_specs/budgets.v1.toml",
        "memory_mib = 256",
        "memory_mib = 999",
    ),
    Fault(
        "a control left out",
        "controls",
        "study/controls.py",
        "in spec.artifacts.controls}",
        "in spec.artifacts.controls[1:]}",
    ),
    Fault(
        "simulated rows called real",
        "registration",
        "study/cohort.py",
        "return any(name.startswith",
        "return all(name.startswith",
    ),
    # Association
    Fault(
        "a dropped clump",
        "population",
        "surveys/higal.py",
        "order = order_of_ids(designations.take(parents))",
        "order = order_of_ids(designations.take(parents))[:-1]",
    ),
    Fault("exactly 4 kpc left out", "population", "surveys/higal.py", "(distance <= rule.max", "(distance < rule.max"),
    Fault(
        "a molecular match lost at 0 degrees",
        "molecular-match",
        "cohort/sky.py",
        "[-720.0, -360.0, 0.0, 360.0]",
        "[0.0]",
    ),
    Fault("a shared record used", "ledger", "surveys/molecular.py", "[record] == 1)", "[record] >= 1)"),
    Fault("the farthest anchor", "anchor", "surveys/anchors.py", "(dec, ra, ~tied, parent)", "(dec, ra, tied, parent)"),
    Fault("duplicate exposures kept", "light-curve", "surveys/neowise.py", "slots[1:][repeats]", "slots[:0]"),
    Fault("blended exposures kept", "light-curve", "surveys/neowise.py", 'numbers("nb") == 1', 'numbers("nb") >= 1'),
    Fault("no error floor", "light-curve", "surveys/light_curves.py", " + rule.error_floor_mag**2", ""),
    # Features and labels
    Fault("chi-square over n", "feature", "surveys/light_curves.py", "minlength=anchors) - 1)", "minlength=anchors))"),
    Fault(
        "a colour reversed",
        "feature",
        "surveys/survey.py",
        "magnitude(first).minus(anchors.magnitude(last))",
        "magnitude(last).minus(anchors.magnitude(first))",
    ),
    Fault(
        "upper limits as detections",
        "feature",
        "surveys/anchors.py",
        ">= self._protocol.catalogues.anchor.min_snr",
        ">= 0",
    ),
    Fault(
        "a withheld tracer as a feature",
        "feature",
        "pipeline.py",
        "    measurements = source.measure()\n",
        "    measurements = source.measure()\n    measurements.features[labels == 1, -1] += 1\n",
    ),
    Fault("a wrong reason", "feature", "surveys/molecular.py", "= codes.ambiguous", "= codes.absent"),
    Fault(
        "an unknown turned negative",
        "label",
        "surveys/molecular.py",
        "(flags == rule.not_detected).all",
        "(flags != rule.detected).all",
    ),
    # Splits
    Fault("a split group", "split", "study/splits.py", "fold = tile[group] % rule.folds", "fold = tile % rule.folds"),
    Fault("no buffer", "split", "study/splits.py", " & ~in_buffer(longitude, k, rule)", ""),
    Fault(
        "the buffer on a 50-degree period",
        "split",
        "study/splits.py",
        "in_buffer(longitude, k, rule)",
        "in_buffer(longitude % 50, k, rule, 50)",
    ),
    # Models
    Fault(
        "scaling fitted on held-out rows",
        "scaling",
        "study/folds.py",
        "fit_scaling(training,",
        "fit_scaling(cohort.features,",
    ),
    Fault(
        "a basis fitted on held-out rows",
        "completion",
        "study/folds.py",
        "_learn_subspaces(training)",
        "_learn_subspaces(cohort.features.copy())",
    ),
    in_protocol("19 iterations", "completion", "embedding.iterations=19"),
    Fault("views not weighted", "completion", "study/folds.py", "** -0.5]", "** 0.0]"),
    in_protocol("another encoder ridge", "encoding", "embedding.encoder_ridge=0.0101"),
    Fault("a sample deviation", "design", "study/folds.py", "std(axis=0)", "std(axis=0, ddof=1)"),
    Fault("held-out labels in training", "fold", "study/cohort.py", "self.population.splits.train[fold] & (", "("),
    Fault(
        "wrong class weights",
        "kernel-fit",
        "study/rankers.py",
        "(2.0 * np.bincount(labels)[labels])",
        "(1.0 * np.bincount(labels)[labels])",
    ),
    Fault(
        "a mean for the width",
        "kernel-width",
        "study/rankers.py",
        "    middle = len(values) // 2\n",
        "    return float(values.mean())\n",
    ),
    in_protocol("another ridge", "kernel-fit", "kernel.ridge=1.001"),
    Fault(
        "linear coefficients nudged inside the certificate",
        "logistic-fit",
        "study/rankers.py",
        "    ).x\n",
        "    ).x\n    parameters[-2] += 2e-4\n",
    ),
    Fault(
        "one score nudged",
        "score",
        "study/comparison.py",
        "    return fitted\n",
        "    fitted.scores[0, 500] += 5e-7\n    return fitted\n",
    ),
    Fault(
        "jitter between equal rows",
        "tie",
        "study/comparison.py",
        "    return fitted\n",
        "    fitted.scores[2, ::2] *= 1 + 1e-15\n    return fitted\n",
    ),
    Fault("a sound fold called failed", "fold", "study/rankers.py", "<= rule.certificate", "<= 0"),
    # The readout
    Fault(
        "a flipped tie",
        "selection",
        "study/reviews.py",
        "tied.cumsum(axis=1) <=",
        "tied[:, ::-1].cumsum(axis=1)[:, ::-1] <=",
    ),
    Fault(
        "floor for ceil",
        "selection",
        "study/reviews.py",
        "ceil(exact(rule.fraction) * rows)",
        "max(1, int(exact(rule.fraction) * rows))",
    ),
    Fault(
        "unknowns dropped from the review load",
        "selection",
        "study/reviews.py",
        "select(scores, tile, scored, rule))",
        "of_cohort)",
    ),
    Fault("another seed", "draws", "study/comparison.py", "protocol.seeds.comparison", "protocol.seeds.comparison + 1"),
    Fault("the weaker baseline", "endpoint", "study/verdict.py", "least_gain = min(", "least_gain = max("),
    in_protocol("a 90% interval", "interval", "bootstrap.level=0.9"),
    in_protocol("a loosened gate", "verdict", "gates.min_gain=0.0"),
    Fault("a flattering verdict", "verdict", "study/verdict.py", 'else "no_gain_demonstrated"', 'else "supported"'),
    Fault("strata split at the mean", "summary", "study/strata.py", "np.median(", "np.mean("),
    Fault(
        "caveats dropped", "summary", "study/summaries.py", "if caveat.study == study]", "if caveat.study == study][1:]"
    ),
    # The ablation
    Fault(
        "every contrast with the default ridge",
        "kernel-fit",
        "spec/protocol.py",
        "method.ridge or self.kernel.ridge",
        "self.kernel.ridge",
    ),
    Fault(
        "every rank from one completion",
        "completion",
        "spec/protocol.py",
        "(method.rank or self.embedding.rank)",
        "self.embedding.rank",
    ),
    Fault(
        "ties counted as wins",
        "contrast",
        "study/metrics.py",
        "beaten.sum() + beaten_or_tied.sum()",
        "2 * beaten_or_tied.sum()",
    ),
    Fault(
        "contrasts on the comparison's draws",
        "draws",
        "study/ablation.py",
        "protocol.seeds.ablation, protocol.bootstrap",
        "protocol.seeds.comparison, protocol.bootstrap",
    ),
    Fault(
        "label subsets in another order",
        "label-curve",
        "study/label_curves.py",
        "{protocol.seeds.ablation}:",
        "{protocol.seeds.ablation}-",
    ),
    Fault(
        "labels permuted across tiles",
        "permutation",
        "study/ablation.py",
        "shuffle_within_tiles(fold.labels, tile,",
        "shuffle_within_tiles(fold.labels, 0 * tile,",
    ),
    Fault(
        "permuted held-out labels",
        "permutation",
        "study/ablation.py",
        "measure(self._test[index], fold.shuffled",
        "measure(self._test[index][::-1], fold.shuffled",
    ),
    Fault(
        "a diagnosis of choice",
        "diagnosis",
        "study/diagnosis.py",
        "_RESULTS[overfit, underfit]",
        "_RESULTS[True, False]",
    ),
]
