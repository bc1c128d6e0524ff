"""Method rows turned into the features that each method is given (S4, U2)."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .protocol import MethodRow, Protocol

ABLATION_ROLES = ("contrast", "more_capacity", "less_capacity")


@dataclass(frozen=True)
class Method:
    """A method row with its defaults filled in, and its views turned into feature indices."""

    name: str
    latent: tuple[int, ...]
    values: tuple[int, ...]
    masks: tuple[int, ...]
    rank: int
    ranker: str
    ridge: float
    role: str
    curves: bool
    presence: tuple[tuple[int, ...], ...] = ()  # the features behind each presence column
    trained_on: str | None = None


def make_method(row: MethodRow, sets: Mapping[str, list[int]], protocol: Protocol, trained_on: str | None) -> Method:
    """`sets` has the features of each view, of `all` and of `bypass`."""

    def union(names: list[str]) -> tuple[int, ...]:
        return tuple(sorted({index for name in names for index in sets[name]}))

    return Method(
        name=row.name,
        latent=union(row.latent),
        values=union(row.values),
        masks=union(row.masks),
        rank=row.rank or protocol.embedding.rank,
        ranker=row.ranker,
        ridge=row.ridge or protocol.kernel.ridge,
        role=row.role,
        curves=row.curves,
        presence=tuple(union([view]) for view in row.presence),
        trained_on=trained_on,
    )


def refuse_bad_rows(rows: list[MethodRow], views: Collection[str], has_bypass: bool) -> None:
    """S4, for a user's own `ablation.methods`. `views` are those that they may name."""
    for row in rows:
        if row.ranker != "kernel" or row.curves or row.role not in ABLATION_ROLES:
            raise ValueError(f"{row.name} must use the kernel ranker, without curves, in one of the ablation's roles")
        named = {*row.latent, *row.values, *row.masks}
        if unknown := ((named - {"all", "bypass"}) | set(row.presence)) - set(views):
            raise ValueError(f"the method {row.name} names {min(unknown)!r}, which is not a view")
        if not (named - {"bypass"} or row.presence or (named and has_bypass)):
            raise ValueError(f"the method {row.name} has no column")


def refuse_repeated_names(protocol: Protocol) -> None:
    names = [row.name for row in protocol.comparison.methods + protocol.ablation.methods]
    if len(set(names)) < len(names):
        raise ValueError(f"two methods are named {max(names, key=names.count)}")
