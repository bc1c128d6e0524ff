"""A commented spec for a user's table, with what can safely be guessed filled in."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.files import write_bytes
from viewrank.spec import load_spec
from viewrank.spec.protocol import Protocol
from viewrank.spec.table_study import TO_DO, plain_form

_COORDINATE_NAMES = {
    "longitude": ("glon", "_glon", "l", "gal_l", "gal_lon"),
    "latitude": ("glat", "_glat", "gal_b", "gal_lat"),
    "ra": ("ra", "raj2000", "_raj2000", "ra_icrs", "radeg", "ra_deg"),
    "dec": ("dec", "dej2000", "_dej2000", "de_icrs", "dedeg", "dec_deg"),
}
_ID_NAMES = ("designation", "name", "id", "source_id")
_FEW_VALUES = 6

_TEMPLATE = """\
# A study of {file}. Replace each "{to_do}", then:
#   viewrank inspect TABLE --spec THIS_FILE
#   viewrank run TABLE --spec THIS_FILE
name = "my-study"

[table]
file = {file}  # looked for when DATA is a folder
id = {id}
# Folds are laid out in Galactic longitude: give `longitude`, or `ra` and `dec`, in degrees.
{coordinates}
groups = []     # columns whose equal values must stay in one fold, such as a parent cloud
forbidden = []  # columns that give the label away; using one is then an error
bypass = []     # features that also go straight to the embedding's ranker
missing_values = [-999]  # numbers that stand for an empty cell

[table.label]
# Any value in neither list is unknown, and is never taken as negative.
{candidates}column = "{to_do}"
positive = ["{to_do}: values that are positive"]
negative = ["{to_do}: values that are negative"]
role = "{to_do}: what the label stands for, and whether you have looked at it before"

[table.views]
# One view for each survey: columns that tend to be present or missing together.
# A feature is "column", or {{ column = "column", transform = "log10" }} with log10, ln or asinh.
# The table's numeric columns:
{numeric}
first = ["{to_do}"]

# These are the frozen study's settings. Change them now or never: not after a readout.
# [splits]
# tile_width_deg = {protocol.splits.tile_width_deg:g}
# folds = {protocol.splits.folds}
# buffer_deg = {protocol.splits.buffer_deg:g}
# [embedding]
# rank = {protocol.embedding.rank}
# [review]
# fraction = {protocol.review.fraction}
# [gates]
# min_gain = {protocol.gates.min_gain}
# min_positives = {protocol.gates.min_positives}
# min_negatives = {protocol.gates.min_negatives}
# min_tiles = {protocol.gates.min_tiles}
# [seeds]
# comparison = {protocol.seeds.comparison}
# ablation = {protocol.seeds.ablation}
"""


def write_starter_spec(data: Path, spec_path: Path) -> None:
    if not data.is_file():
        raise InputError(f"{data}: no such file. Give the table's own path.")
    if spec_path.exists():
        raise InputError(f"{spec_path} already exists, and is not overwritten. Name another file with --spec.")

    from viewrank.io.conversion import preview_table  # loads Arrow, which a bad path should not wait for

    frozen, preview = load_spec(), preview_table(data)
    sample = {
        name.strip(): [
            text
            for cell in column.to_pylist()
            if (text := (cell or "").strip()).lower() not in frozen.columns.null_tokens
        ]
        for name, column in zip(preview.column_names, preview.columns, strict=True)
        if name.strip()
    }
    write_bytes(spec_path, starter_spec(data.name, sample, frozen.protocol).encode())


def starter_spec(file: str, sample: Mapping[str, Sequence[str]], protocol: Protocol) -> str:
    """`sample` has each column's first non-null cells. The label and the views are the user's to choose."""
    spelt = {name.lower(): name for name in sample}
    numeric = [name for name, cells in sample.items() if all(not isinstance(plain_form(cell), str) for cell in cells)]
    coordinates = {
        key: found[0]
        for key, names in _COORDINATE_NAMES.items()
        if (found := [spelt[name] for name in names if spelt.get(name) in numeric])
    }
    if not {"ra", "dec"} <= coordinates.keys():
        coordinates = {"longitude": TO_DO} | {
            key: name for key, name in coordinates.items() if key not in ("ra", "dec")
        }
    distinct = [name for name, cells in sample.items() if cells and len(set(cells)) == len(cells)]
    identifier = next((name for name in distinct if name.lower() in _ID_NAMES or name not in numeric), TO_DO)
    few = {name: sorted(set(cells)) for name, cells in sample.items() if 1 < len(set(cells)) <= _FEW_VALUES}
    return _TEMPLATE.format(
        file=_quoted(file),
        id=_quoted(identifier),
        coordinates="\n".join(f"{key} = {_quoted(column)}" for key, column in coordinates.items()),
        candidates="".join(
            f"# {_quoted(name)} has {', '.join(map(_quoted, values))}\n" for name, values in few.items()
        ),
        numeric="\n".join(
            f"#   {_quoted(name)}," for name in numeric if name not in (identifier, *coordinates.values())
        ),
        to_do=TO_DO,
        protocol=protocol,
    )


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, once DEL is escaped too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
