"""From the recovered counts to the endpoint, the gates and the verdict (C13 to C17, U16)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

from viewrank.spec.protocol import Protocol, exact
from viewrank.study.intervals import ExactInterval, Resampling, as_floats
from viewrank.study.reviews import Tally, as_float, ratio
from viewrank.study.summaries import AdequacyCheck, Attainable, Bootstrap, Gate, Lead, Reason, Verdict


@dataclass(frozen=True)
class Support:
    """The counts that adequacy is judged on, besides the bootstrap's."""

    positives: int
    negatives: int
    labelled_tiles: int
    unscored_labelled: int
    invalid_populated_folds: int
    positive_tiles: int = 0
    observed_features: int = 0


@dataclass(frozen=True)
class Judgement:
    differences: dict[str, Fraction | None]
    endpoint: Fraction | None
    attainable: Attainable
    adequacy: list[AdequacyCheck]
    bootstrap: Bootstrap
    min_gain: float
    find_interval: Callable[[], ExactInterval | None]  # put off, since `power` seldom needs it

    @cached_property
    def interval(self) -> ExactInterval | None:
        return self.find_interval()

    @property
    def gain_met(self) -> bool:
        return self.endpoint is not None and self.endpoint >= exact(self.min_gain)

    @property
    def gate(self) -> Gate:
        return Gate(self.min_gain, self.gain_met, interval_met=self.interval is not None and self.interval[0] > 0)

    @property
    def verdict(self) -> Verdict:
        if not all(check.met for check in self.adequacy):
            return "insufficient_evidence"
        return "supported" if self.gain_met and self.gate.interval_met else "no_gain_demonstrated"

    @property
    def reason(self) -> Reason | None:
        """Why no gain was demonstrated."""
        if self.verdict != "no_gain_demonstrated":
            return None
        if (self.endpoint or 0) < 0:
            return "behind"
        return "too_close" if self.attainable.reaches_gate else "out_of_reach"


def leads(tally: Tally, resampling: Resampling, protocol: Protocol) -> Iterator[Lead]:
    """The candidate against each baseline by itself."""
    for name in protocol.named("baseline"):
        by_tile = tally.recovered[protocol.candidate] - tally.recovered[name]
        gain = ratio(int(by_tile.sum()), int(tally.positives.sum()))
        interval = resampling.interval([by_tile], tally.positives)
        met = bool(gain is not None and interval and gain >= exact(protocol.gates.min_gain) and interval[0] > 0)
        yield Lead(name, as_float(gain), as_floats(interval), met)


def judge(tally: Tally, support: Support, resampling: Resampling, protocol: Protocol) -> Judgement:
    positives, min_gain = int(tally.positives.sum()), exact(protocol.gates.min_gain)
    candidate = tally.recovered[protocol.candidate]
    gains = {name: candidate - tally.recovered[name] for name in protocol.named("baseline")}
    least_gain = min(int(gain.sum()) for gain in gains.values())
    endpoint = ratio(least_gain, positives)

    bootstrap = resampling.record(tally.positives)
    ceiling = ratio(least_gain + tally.perfect - int(candidate.sum()), positives)
    return Judgement(
        differences={name: ratio(int(gain.sum()), positives) for name, gain in gains.items()},
        endpoint=endpoint,
        bootstrap=bootstrap,
        attainable=Attainable(tally.perfect, as_float(ceiling), None if ceiling is None else ceiling >= min_gain),
        adequacy=_adequacy(support, bootstrap.retained, protocol),
        min_gain=protocol.gates.min_gain,
        find_interval=partial(resampling.interval, list(gains.values()), tally.positives),
    )


def _adequacy(support: Support, retained_draws: int, protocol: Protocol) -> list[AdequacyCheck]:
    gates = protocol.gates
    at_least = [
        ("positives", support.positives, gates.min_positives),
        ("negatives", support.negatives, gates.min_negatives),
    ]
    if protocol.bootstrap.interval == "percentile":
        at_least += [
            ("labelled_tiles", support.labelled_tiles, gates.min_tiles),
            ("retained_draws", retained_draws, gates.min_retained_draws),
        ]
    else:
        at_least += [
            ("positive_tiles", support.positive_tiles, gates.min_tiles),
            ("observed_features", support.observed_features, 1),
        ]
    none_of = [
        ("unscored_labelled", support.unscored_labelled),
        ("invalid_populated_folds", support.invalid_populated_folds),
    ]
    return [
        *(AdequacyCheck(check, value, limit, value >= limit) for check, value, limit in at_least),
        *(AdequacyCheck(check, value, 0, value == 0) for check, value in none_of),
    ]
