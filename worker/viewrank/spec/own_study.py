"""The methods that follow from a user's views and candidate (U2, U3), and the settings that they loosened (V6)."""

from collections.abc import Iterable, Iterator

from msgspec.structs import asdict, replace

from viewrank.records import Record
from viewrank.spec.cohort_plan import bypass_features
from viewrank.spec.protocol import Method, Protocol, Role
from viewrank.spec.table_study import Contender, OwnData, View


class Loosened(Record, frozen=True):
    key: str
    value: float
    standard: float | None


def with_views(protocol: Protocol, views: tuple[View, ...]) -> Protocol:
    """A spec declares its views, and the files' headers may then turn one entry into many features."""
    assert protocol.table
    bypass = bypass_features(protocol.table, views)
    return replace(protocol, views=views, bypass=bypass, stratify_by=bypass)


def with_own_methods(protocol: Protocol, own: OwnData, *, keep_ablation: bool) -> Protocol:
    """`protocol` still has the frozen study's methods, which are the patterns for these."""
    patterns = {method.name: method for method in protocol.methods}
    shared, bypass = [view.name for view in protocol.views if not view.owner], bool(own.table.bypass)
    candidate = _supplied("embedding", "candidate", own.candidate) if own.candidate else patterns["embedding"]
    first_view = replace(patterns["infrared_embedding"], name=f"{shared[0]}_embedding")
    one_view = [replace(first_view, latent=(shared[0],), masks=(shared[0],))] * (len(shared) > 1 and not own.candidate)

    comparison, ablation = [candidate, patterns["linear"], patterns["nonlinear"]], []
    if protocol.format == 1:  # as an earlier release stored it
        comparison += one_view
    else:
        comparison += _further_baselines(candidate, own)
        ablation += [replace(method, role="contrast") for method in one_view]
    protocol = replace(protocol, comparison=replace(protocol.comparison, methods=tuple(comparison)))
    if keep_ablation:
        return protocol
    ablation += _by_view(shared, patterns, bypass=bypass)
    if not own.candidate:
        ablation += _of_the_completion(protocol.embedding.rank, patterns, bypass=bypass)
    elif own.candidate.embedding:
        ablation += _beside_the_embedding(candidate, shared, patterns)
    return replace(protocol, ablation=replace(protocol.ablation, methods=tuple(ablation)))


def loosened(protocol: Protocol, standard: Protocol) -> Iterator[Loosened]:
    """The settings that make support easier than `standard`. Format 2's splits are judged once they are made."""
    values = {f"gates.{name}": (value, getattr(standard.gates, name)) for name, value in asdict(protocol.gates).items()}
    values["bootstrap.draws"] = protocol.bootstrap.draws, standard.bootstrap.draws
    values["seeds.comparison"] = protocol.seeds.comparison, standard.seeds.comparison
    if protocol.format == 1:
        values["splits.tile_width_deg"] = protocol.splits.tile_width_deg, standard.splits.tile_width_deg
        values["splits.buffer_deg"] = protocol.splits.buffer_deg, standard.splits.buffer_deg
    else:
        del values["gates.min_retained_draws"]
    for key, (value, usual) in values.items():
        if value < usual or (key == "seeds.comparison" and value != usual):
            yield Loosened(key, value, usual)


def _supplied(name: str, role: Role, given: Contender) -> Method:
    if given.scores:
        return Method(name, role, values=(name,), ranker="given")
    method = Method(name, role, values=(name,), presence=(name,), ranker=given.ranker or "kernel")
    return replace(_beside(method, ["bypass"]), curves=role == "candidate")


def _beside(method: Method, selectors: Iterable[str]) -> Method:
    """Trees see gaps for themselves, and the other rankers need them flagged."""
    added = tuple(selectors)
    return replace(method, values=method.values + added, masks=method.masks + added * (method.ranker != "trees"))


def _further_baselines(candidate: Method, own: OwnData) -> Iterator[Method]:
    yield Method("trees", "baseline", values=("all",), ranker="trees")
    if own.table.bypass:  # else noise could drown the other baselines, while the candidate escapes by the bypass
        ranker, masks = ("kernel", ("bypass",)) if candidate.ranker == "given" else (candidate.ranker, candidate.masks)
        yield Method("without_embedding", "baseline", values=("bypass",), masks=masks, ranker=ranker)
    yield from (_supplied(name, "baseline", rival) for name, rival in own.baselines.items())


def _by_view(views: list[str], patterns: dict[str, Method], *, bypass: bool) -> Iterator[Method]:
    if bypass:
        yield _beside(Method("bypass_only"), ["bypass"])
    yield patterns["availability"]
    if len(views) > 1:
        yield from (_beside(Method(f"only_{view}"), [view]) for view in views)
    if len(views) > 2:  # with two, leaving one out is keeping the other
        yield from (_beside(Method(f"no_{view}"), _others(view, views)) for view in views)


def _of_the_completion(rank: int, patterns: dict[str, Method], *, bypass: bool) -> Iterator[Method]:
    yield patterns["latent_only"]
    if bypass:
        yield patterns["embedding_no_masks"]
    if (lower := max(1, rank // 3)) < rank:
        yield replace(patterns["rank2"], name=f"rank{lower}", rank=lower)
    yield replace(patterns["rank12"], name=f"rank{2 * rank}", rank=2 * rank)
    yield from (patterns["ridge01"], patterns["ridge10"])


def _beside_the_embedding(candidate: Method, views: list[str], patterns: dict[str, Method]) -> Iterator[Method]:
    plain = replace(candidate, role="contrast", curves=False)
    beside = {f"with_{view}": [view] for view in views}
    if len(views) > 2:
        beside |= {f"without_{view}": _others(view, views) for view in views}
    if len(views) > 1:
        beside["with_all"] = ["all"]
    yield from (replace(_beside(plain, own), name=f"embedding_{name}") for name, own in beside.items())
    if candidate.ranker == "kernel":
        for probe in (patterns["ridge01"], patterns["ridge10"]):
            yield replace(plain, name=probe.name, role=probe.role, ridge=probe.ridge)


def _others(view: str, views: list[str]) -> list[str]:
    return [other for other in views if other != view]
