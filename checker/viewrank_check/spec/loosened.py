"""The settings that make support easier than the format's defaults do (V6)."""

from dataclasses import dataclass
from typing import Any

from .study import Study

Setting = dict[str, Any]


@dataclass(frozen=True)
class SkyBlocks:
    """How a format-2 cohort was cut up, beside how the standard rules would have cut it (U17)."""

    kind: str
    frame: str
    order: int | None
    side_deg: float
    count: int
    buffer_deg: float
    least_distance_deg: float | None
    standard_count: int | None
    standard_buffer_deg: float | None


def loosened(study: Study, blocks: SkyBlocks | None) -> list[Setting]:
    """`blocks` is None in format 1."""

    def setting(table: str, key: str) -> Setting:
        return {"key": f"{table}.{key}", "value": study.merged[table][key], "standard": study.standard[table][key]}

    def lower(table: str, *keys: str) -> list[Setting]:
        return [setting(table, key) for key in keys if study.merged[table][key] < study.standard[table][key]]

    gates = [gate for gate in study.standard["gates"] if gate != "min_retained_draws" or study.format == 1]
    seed = setting("seeds", "comparison")
    return [
        *lower("gates", *gates),
        *lower("bootstrap", "draws"),
        *([seed] if seed["value"] != seed["standard"] else []),
        *(lower("splits", "tile_width_deg", "buffer_deg") if blocks is None else _loosened_blocks(study, blocks)),
    ]


def _loosened_blocks(study: Study, blocks: SkyBlocks) -> list[Setting]:
    splits = study.merged["splits"]
    finer = blocks.standard_count is None or blocks.count > blocks.standard_count
    settings = [
        {"key": f"splits.{key}", "value": splits[key], "standard": None}
        for key in ("healpix_order", "tile_width_deg")
        if key in splits and finer
    ]
    if blocks.standard_buffer_deg is not None and blocks.buffer_deg < blocks.standard_buffer_deg:
        settings.append(
            {"key": "splits.buffer_deg", "value": blocks.buffer_deg, "standard": blocks.standard_buffer_deg}
        )
    return settings
