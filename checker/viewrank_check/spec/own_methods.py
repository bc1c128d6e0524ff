"""The methods of a format-2 study, as rows (U2, U3)."""

from msgspec.structs import replace

from .own_keys import OwnProtocol, Supplied
from .protocol import MethodRow
from .single_table import diagnostic_rows, latent_ablations, view_ablations


def adapt_to_own(protocol: OwnProtocol, lists_methods: bool) -> OwnProtocol:
    """The protocol with the user's role and methods. Its features are not known until the files are open."""
    return replace(
        protocol,
        label_role=protocol.table.label.role,
        views=[],
        bypass=[],
        stratify_by=[],
        comparison=replace(protocol.comparison, methods=_comparison_rows(protocol)),
        ablation=protocol.ablation if lists_methods else replace(protocol.ablation, methods=_ablation_rows(protocol)),
    )


def _comparison_rows(protocol: OwnProtocol) -> list[MethodRow]:
    frozen = {row.name: row for row in protocol.comparison.methods}
    candidate = _candidate(protocol)
    rows = [candidate, frozen["linear"], frozen["nonlinear"]]
    rows.append(MethodRow("trees", values=["all"], ranker="trees", role="baseline"))
    if protocol.table.bypass:
        without = MethodRow("without_embedding", values=["bypass"], masks=["bypass"], role="baseline")
        given = candidate.ranker == "given"
        rows.append(without if given else replace(without, masks=candidate.masks, ranker=candidate.ranker))
    return rows + [_supplied(name, rival, "baseline") for name, rival in protocol.baselines.items()]


def _ablation_rows(protocol: OwnProtocol) -> list[MethodRow]:
    views, has_bypass = list(protocol.table.views), bool(protocol.table.bypass)
    by_view = view_ablations(protocol, views, has_bypass)
    if protocol.candidate is None:
        first_view = [replace(row, role="contrast") for row in diagnostic_rows(protocol, views)]
        return first_view + by_view + latent_ablations(protocol, has_bypass)
    return by_view + (_candidate_ablations(protocol, views) if protocol.candidate.embedding else [])


def _candidate(protocol: OwnProtocol) -> MethodRow:
    if protocol.candidate is None:
        return next(row for row in protocol.comparison.methods if row.role == "candidate")
    row = _supplied("embedding", protocol.candidate, "candidate")
    return replace(row, curves=row.ranker != "given")


def _supplied(name: str, supplied: Supplied, role: str) -> MethodRow:
    if supplied.scores is not None:
        return MethodRow(name, values=[name], ranker="given", role=role)
    ranker = supplied.ranker or "kernel"
    masks = [] if ranker == "trees" else ["bypass"]
    return MethodRow(name, values=[name, "bypass"], masks=masks, presence=[name], ranker=ranker, role=role)


def _candidate_ablations(protocol: OwnProtocol, views: list[str]) -> list[MethodRow]:
    candidate = replace(_candidate(protocol), role="contrast", curves=False)

    def beside(name: str, added: list[str]) -> MethodRow:
        masks = candidate.masks if candidate.ranker == "trees" else candidate.masks + added
        return replace(candidate, name=name, values=candidate.values + added, masks=masks)

    rows = [beside(f"embedding_with_{view}", [view]) for view in views]
    if len(views) >= 3:
        rows += [beside(f"embedding_without_{view}", [other for other in views if other != view]) for view in views]
    if len(views) >= 2:
        rows.append(beside("embedding_with_all", ["all"]))
    if candidate.ranker == "kernel":
        ridges = [row for row in protocol.ablation.methods if row.ridge is not None]
        rows += [replace(candidate, name=row.name, ridge=row.ridge, role=row.role) for row in ridges]
    return rows
