"""A summary's verdict as sentences, for the terminal and the report alike."""

from viewrank.study.summaries import AdequacyCheck, ComparisonSummary, Verdict

VERDICTS: dict[Verdict, str] = {
    "supported": "Gain supported",
    "no_gain_demonstrated": "No gain demonstrated",
    "insufficient_evidence": "Insufficient evidence",
}
ADEQUACY = {
    "positives": "positive labels",
    "negatives": "negative labels",
    "labelled_tiles": "tiles with labels",
    "retained_draws": "retained bootstrap draws",
    "unscored_labelled": "labelled rows without a score",
    "invalid_populated_folds": "invalid folds that hold rows",
}


def verdict_sentences(summary: ComparisonSummary) -> list[str]:
    """What follows the verdict's name: why it was reached, and what it does not mean."""
    sentences = []
    if summary.verdict == "insufficient_evidence":
        unmet = "; ".join(_shortfall(check) for check in summary.adequacy if not check.met)
        sentences.append(f"The question cannot be answered from these data: {unmet}.")
    elif summary.endpoint is not None and summary.interval is not None:
        low, high = summary.interval
        sentences += [
            f"The embedding's recovery less the better baseline's is {summary.endpoint:+.3f} "
            f"(95% interval {low:+.3f} to {high:+.3f}).",
            f"Support needs at least {summary.gate.min_gain:+.3f}, with the interval above 0.",
            "This supports a gain on these labels only."
            if summary.verdict == "supported"
            else "This does not show that the methods are equivalent.",
        ]
    if summary.attainable.reaches_gate is False:
        sentences.append(
            f"The gate was out of reach: even a perfect ranker would have scored {summary.attainable.endpoint:+.3f}."
        )
    return sentences


def _shortfall(check: AdequacyCheck) -> str:
    wanted = f"at least {check.limit:,} are needed" if check.limit else "there must be none"
    return f"the number of {ADEQUACY[check.check]} is {check.value:,}, and {wanted}"
