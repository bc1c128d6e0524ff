"""Freezes the inputs, code, specs and splits before any label is read (R2)."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import msgspec
import numpy
import psutil
import pyarrow
import scipy
from msgspec.structs import replace

import viewrank
from viewrank.cohort.inputs import SPLITS, Inputs
from viewrank.cohort.split_file import split_file_bytes
from viewrank.custody.attempt import REGISTRATION
from viewrank.custody.records import Build, RegisteredFile, Registration
from viewrank.errors import InputError
from viewrank.io.files import InputFile, json_bytes, read_json, sha256_of, write_bytes
from viewrank.io.parts import Part
from viewrank.records import Format
from viewrank.spec import Spec
from viewrank.study.cohort import Population
from viewrank.study.summaries import Study


@dataclass(frozen=True)
class Registered:
    """A registration and the files that it vouches for."""

    record: Registration
    files: dict[str, bytes]
    spec: Spec  # with the features that the files turned out to have
    late: list[RegisteredFile]  # the files of awaited joins that have come, which it does not vouch for

    @property
    def awaited(self) -> list[str]:
        return self.record.awaited or []

    @property
    def sha256(self) -> str:
        return sha256_of(self.files[REGISTRATION])

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_bytes(folder / name, content)

    @property
    def study(self) -> Study:
        record, protocol = self.record, self.spec.protocol
        return Study(
            name=record.name,
            question=protocol.question,
            label_role=protocol.label_role,
            protocol_sha256=record.protocol_sha256,
            frozen=record.frozen,
            source=record.source,
            simulated=record.simulated,
            registration_sha256=self.sha256,
        )


def register(
    population: Population,
    inputs: Inputs,
    hashed: list[RegisteredFile],
    late: list[RegisteredFile],
    spec: Spec,
    attached: dict[str, bytes],
) -> Registered:
    splits = split_file_bytes(population)
    record = Registration(
        format_version=spec.protocol.format,
        name=spec.protocol.name,
        protocol_sha256=spec.protocol_sha256,
        frozen=spec.frozen,
        source=inputs.kind,
        simulated=spec.columns.is_simulated(population.ids),
        versions=spec.versions,
        budgets=spec.registered_budgets,
        specs={name: sha256_of(content) for name, content in spec.files.items()},
        inputs=hashed,
        originals=inputs.originals(),
        splits_sha256=sha256_of(splits),
        requested=len(population),
        features=spec.protocol.feature_names,
        seeds=spec.protocol.seeds,
        attached={name: sha256_of(content) for name, content in sorted(attached.items())},
        build=this_build(spec.protocol.format),
    )
    if spec.protocol.format == 2:
        views = {view.name: [feature.name for feature in view.features] for view in spec.protocol.views}
        record = replace(record, views=views, awaited=list(inputs.awaited))
    files = {f"specs/{name}": content for name, content in spec.files.items()}
    files |= {f"attached/{name}": content for name, content in attached.items()}
    return Registered(record, files | {SPLITS: splits, REGISTRATION: json_bytes(record)}, spec, late)


def registered_files(parts: Mapping[str, Sequence[Part]], form: Format) -> list[RegisteredFile]:
    """Hashed now. Format 2 also says which catalogue each belongs to, and whether it lies in the imported copy."""
    files = []
    for name, own in parts.items():
        for part in own:
            file = RegisteredFile(part.name, part.path.stat().st_size, sha256_of(part.path))
            files.append(replace(file, catalogue=name, copied=part.copied) if form == 2 else file)
    return sorted(files, key=lambda file: (file.catalogue or "", file.path))


def this_build(form: Format) -> Build:
    package = Path(viewrank.__file__).parent
    sources = sorted((path.relative_to(package).as_posix(), sha256_of(path)) for path in package.rglob("*.py"))
    libraries = {module.__name__: module.__version__ for module in (msgspec, numpy, psutil, pyarrow, scipy)}
    if form == 2:
        libraries["sklearn"] = import_module("sklearn").__version__
    return Build(viewrank.__version__, sha256_of(json_bytes(sources)), platform.python_version(), libraries)


def read_attachments(paths: Sequence[Path]) -> dict[str, bytes]:
    attached = {path.name: path.read_bytes() for path in paths}
    if len(attached) < len(paths):
        raise InputError("two attached documents have the same file name. Rename one.")
    return attached


class EarlierRegistration:
    """A registration made beforehand, which a run must match in everything."""

    def __init__(self, path: Path) -> None:
        self._path = path / REGISTRATION if path.is_dir() else path
        self._record = read_json(self._path, Registration)
        self.awaited = self._record.awaited or []
        self.attached = read_attachments(
            [self._path.parent / "attached" / Path(name).name for name in self._record.attached]
        )

    def require_same(self, now: Registered) -> None:
        drift = list(_differences("", _by_name(self._record), _by_name(now.record)))
        if not drift and now.sha256 != sha256_of(self._path):
            drift = ["the file itself was reformatted, which changes its hash"]
        if drift:
            listed = "".join(f"\n  {line}" for line in drift)
            raise InputError(f"this run has drifted from {self._path}:{listed}\nRestore these, or register again.")


def _by_name(record: Registration) -> dict[str, object]:
    files: dict[str, Sequence[InputFile]] = {"inputs": record.inputs, "originals": record.originals}
    fields: dict[str, object] = msgspec.to_builtins(record)
    return fields | {field: {file.path: file.sha256 for file in own} for field, own in files.items()}


def _differences(name: str, before: object, now: object) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _differences(f"{name} {key}".strip(), before.get(key, "absent"), now.get(key, "absent"))
    elif before != now:
        yield f"{name}: registered {before}, now {now}"
