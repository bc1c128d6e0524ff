"""The guarded stages of a run, in the order of the protocols."""

import shutil
from collections.abc import Collection
from pathlib import Path

from viewrank.arrays import Codes
from viewrank.cohort.source import Source
from viewrank.custody.attempt import AWAITED, ORIGIN, Attempt
from viewrank.custody.budgets import machine_budgets, sized_budgets
from viewrank.custody.guard import Guard
from viewrank.custody.records import Awaited, Control, Controls, Origin
from viewrank.custody.registration import EarlierRegistration, Registered, register, registered_files, this_build
from viewrank.custody.related import disclosure
from viewrank.custody.results import load_comparison, save_ablation, save_cohort, save_comparison
from viewrank.custody.stored import notices_of
from viewrank.data import Data
from viewrank.errors import ControlError, InputError
from viewrank.io.files import InputFile, files_in, hash_files, require_same, require_unchanged, write_json
from viewrank.opening import narrow, open_source
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.study.ablation import SavedComparison, ablate
from viewrank.study.cohort import UNKNOWN, Cohort, Splits
from viewrank.study.comparison import compare
from viewrank.study.controls import run_controls
from viewrank.study.cost import largest_training_set, needs_of, require_memory
from viewrank.surveys.saved_arrays import SavedArrays


class Stages:
    """One attempt's way through the protocol, with each stage held to its budgets."""

    def __init__(self, attempt: Attempt, spec: Spec, jobs: int = 1) -> None:
        self._attempt, self._folder, self._spec, self._jobs = attempt, attempt.folder, spec, jobs
        self._with_ablation = "ablation" in attempt.record.studies
        self._guard = Guard(attempt.folder, spec.budgets, attempt.add_stage)
        if spec.protocol.format == 2:
            self._guard.hold_to(machine_budgets(spec))

    def from_data(self, data: Data, registration: Path | None) -> None:
        """Controls, registration, the comparison and, if the attempt asks for it, the ablation."""
        earlier = EarlierRegistration(registration) if registration else None
        attached, awaited = (earlier.attached, earlier.awaited) if earlier else ({}, [])
        with self._guard.stage("controls"):
            self._controls()
        with self._guard.stage("registration"):
            source, registered = register_data(data, self._spec, attached, awaited)
            _require_arrived(registered)
            self._spec = registered.spec
            registered.save(self._folder / "registration")
            if earlier:
                earlier.require_same(registered)
            log.info(f"registered {len(source.population):,} rows before reading any label")
        with self._guard.stage("comparison"):
            if registered.late:
                write_json(self._folder / AWAITED, Awaited(2, registered.late))
            cohort = self._read_out(source)
            published = source if isinstance(source, SavedArrays) else None
            del source
            self._compare(cohort, registered, published)
            del cohort
            saved = hash_files(files_in(self._folder / "comparison")) if self._with_ablation else []
        if self._with_ablation:
            with self._guard.stage("ablation"):
                self._ablate(self._load_comparison(saved))
        require_same_inputs(data, registered)

    def after(self, earlier: Path, manifest_sha256: str) -> None:
        """The ablation alone, on a copy of an earlier attempt's comparison, so that this attempt stands by itself."""
        build = this_build(self._spec.protocol.format)
        write_json(self._folder / ORIGIN, Origin(FORMAT_VERSION, earlier.resolve().name, manifest_sha256, build))
        saved = hash_files(files_in(earlier / "comparison"))
        for notice in notices_of(earlier):
            log.warning(notice)
        with self._guard.stage("controls"):
            self._controls()
        for stage in ("registration", "comparison"):
            with self._guard.stage(stage):
                for name, path in files_in(earlier / stage).items():
                    (self._folder / stage / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, self._folder / stage / name)
        with self._guard.stage("ablation"):
            comparison = self._load_comparison(saved)
            self._require_room(comparison.cohort.population.splits, comparison.cohort.labels)
            self._ablate(comparison)

    def _controls(self) -> None:
        controls = [Control(name, passed) for name, passed in run_controls(self._spec).items()]
        write_json(self._folder / "controls" / "controls.json", Controls(FORMAT_VERSION, controls))
        if failed := [control.name for control in controls if not control.passed]:
            raise ControlError(
                f"synthetic controls failed: {', '.join(failed)}. This build cannot be trusted; "
                "install the library versions in requirements/run.txt and try again."
            )
        log.info(f"{len(controls)} synthetic controls passed")

    def _read_out(self, source: Source) -> Cohort:
        labels = source.labels()
        self._require_room(source.population.splits, labels)
        measurements = source.measure()
        cohort = Cohort(source.population, measurements.features, measurements.reasons, labels)
        save_cohort(self._folder / "comparison", cohort, measurements, self._spec.protocol)
        return cohort

    def _require_room(self, splits: Splits, labels: Codes) -> None:
        """Before any fitting. A user's study gets its budgets here."""
        spec, references = self._spec, largest_training_set(splits, labels != UNKNOWN)
        if spec.protocol.format == 1:
            return require_memory(len(labels), references, spec.protocol, spec.budgets.memory_mib)
        needs = needs_of(splits, references, spec.protocol, ablation=self._with_ablation, jobs=self._jobs)
        budgets = sized_budgets(needs, spec, self._folder)
        self._attempt.update(budgets=budgets)
        self._guard.hold_to(budgets)

    def _compare(self, cohort: Cohort, registered: Registered, published: SavedArrays | None) -> None:
        folder = self._folder / "comparison"
        comparison = compare(cohort, self._spec.protocol, registered.study, self._jobs)
        if published:
            hashes = {file.path: file.sha256 for file in registered.record.inputs}
            write_json(folder / "published.json", published.beside_published(comparison.fitted.scores, hashes))
        save_comparison(folder, cohort.population, comparison)
        log.info("comparison done")

    def _load_comparison(self, files: list[InputFile]) -> SavedComparison:
        require_unchanged(files, files_in(self._folder / "comparison"))
        return load_comparison(self._folder, self._spec)

    def _ablate(self, saved: SavedComparison) -> None:
        ablation = ablate(saved, self._spec.protocol, self._spec.tolerances.replay, self._jobs)
        save_ablation(self._folder / "ablation", saved.cohort.population, ablation, self._spec.protocol)
        log.info("ablation done")


def register_data(
    data: Data, spec: Spec, attached: dict[str, bytes], awaited: Collection[str] = (), out: Path | None = None
) -> tuple[Source, Registered]:
    """Files are hashed before they are read, so that a change at any later time is seen.

    Given `out`, the registration discloses the attempts there that have already used these objects' labels.
    """
    inputs = narrow(data.inputs(awaited), spec)
    hashed, late = (registered_files(parts, spec.protocol.format) for parts in (inputs.parts, inputs.late))
    source = open_source(inputs, spec)
    if out:
        attached = attached | disclosure(out, source.population, spec.protocol.sky)
    return source, register(source.population, inputs, hashed, late, spec.with_views(source.views), attached)


def require_same_inputs(data: Data, registered: Registered) -> None:
    spec = registered.spec
    inputs = narrow(data.inputs(registered.awaited), spec)
    now = registered_files(inputs.parts | inputs.late, spec.protocol.format)
    require_same(registered.record.inputs + registered.late, now)
    data.require_unchanged()


def _require_arrived(registered: Registered) -> None:
    if missing := [name for name in registered.awaited if all(file.catalogue != name for file in registered.late)]:
        raise InputError(
            f"the file of [join.{missing[0]}] is not in DATA. A registration can be made before it exists, "
            "but a run needs it: put it there, or correct `file`."
        )
