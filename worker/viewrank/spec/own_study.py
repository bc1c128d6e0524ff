"""The protocol that follows from a `[table]` section: its methods and its question (S5, S6)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from viewrank.spec.cohort_plan import bypass_features, checked_views
from viewrank.spec.protocol import Method, Protocol
from viewrank.spec.table_study import OwnData

QUESTION = (
    "Does a label-free shared representation recover more positives than both tabular baselines "
    "at the same review cost?"
)


def protocol_of_table(frozen: Protocol, own: OwnData, changes: dict[str, Any], null_tokens: Sequence[str]) -> Protocol:
    views = checked_views(own, null_tokens)
    bypass = bypass_features(own.table, views)
    protocol = replace(
        frozen,
        views=views,
        bypass=bypass,
        stratify_by=bypass,
        label_role=own.table.label.role,
        question=changes.get("question", QUESTION),
        caveats=tuple(caveat for caveat in frozen.caveats if not caveat.catalogues_only),
    )
    listed = "methods" in changes.get("ablation", {})
    return replace(
        protocol,
        comparison=replace(frozen.comparison, methods=tuple(_comparison_methods(protocol))),
        ablation=frozen.ablation if listed else replace(frozen.ablation, methods=tuple(_ablation_methods(protocol))),
    )


def _comparison_methods(protocol: Protocol) -> Iterator[Method]:
    first = protocol.views[0].name
    for method in protocol.comparison.methods:
        if method.role != "diagnostic":
            yield method
        elif len(protocol.views) > 1:
            yield replace(method, name=f"{first}_embedding", latent=(first,), masks=(first,))


def _ablation_methods(protocol: Protocol) -> Iterator[Method]:
    frozen = {method.name: method for method in protocol.ablation.methods}
    views, rank = [view.name for view in protocol.views], protocol.embedding.rank

    def raw(name: str, selectors: Iterable[str]) -> Method:
        kept = tuple(selectors)
        return Method(name, values=kept, masks=kept)

    if protocol.bypass:
        yield raw("bypass_only", ["bypass"])
    yield frozen["availability"]
    if len(views) > 1:
        yield from (raw(f"only_{view}", [view]) for view in views)
    if len(views) > 2:  # with two, leaving one out is keeping the other
        yield from (raw(f"no_{view}", (other for other in views if other != view)) for view in views)
    yield frozen["latent_only"]
    if protocol.bypass:
        yield frozen["embedding_no_masks"]
    if (lower := max(1, rank // 3)) < rank:
        yield replace(frozen["rank2"], name=f"rank{lower}", rank=lower)
    yield replace(frozen["rank12"], name=f"rank{2 * rank}", rank=2 * rank)
    yield frozen["ridge01"]
    yield frozen["ridge10"]
