"""The guarded stages of a run, in the order of the protocols."""

import shutil
from pathlib import Path

from viewrank.cohort.source import Source
from viewrank.custody.attempt import ORIGIN, Attempt
from viewrank.custody.guard import Guard
from viewrank.custody.records import Control, Controls, Origin
from viewrank.custody.registration import EarlierRegistration, Registered, register, this_build
from viewrank.custody.results import load_comparison, save_ablation, save_cohort, save_comparison
from viewrank.data import Data
from viewrank.errors import ControlError
from viewrank.io.files import InputFile, files_in, hash_files, require_unchanged, write_json
from viewrank.opening import open_source
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec import Spec
from viewrank.study.ablation import ablate
from viewrank.study.cohort import UNKNOWN, Cohort
from viewrank.study.comparison import compare
from viewrank.study.controls import run_controls
from viewrank.study.cost import largest_training_set, require_memory
from viewrank.surveys.saved_arrays import SavedArrays


def run_studies(attempt: Attempt, data: Data, spec: Spec, registration: Path | None) -> None:
    """Controls, registration, the comparison and, if the attempt asks for it, the ablation."""
    guard = Guard(attempt.folder, spec.budgets, attempt.add_stage)
    earlier = EarlierRegistration(registration) if registration else None
    with guard.stage("controls"):
        _controls(attempt, spec)
    with guard.stage("registration"):
        source, registered = register_data(data, spec, earlier.attached if earlier else {})
        registered.save(attempt.folder / "registration")
        if earlier:
            earlier.require_same(registered)
        log.info(f"registered {len(source.population):,} rows before reading any label")
        require_memory(len(source.population), 0, spec.protocol, spec.budgets.memory_mib)
    with guard.stage("comparison"):
        _comparison(attempt.folder / "comparison", source, registered, spec)
        del source
        saved = hash_files(files_in(attempt.folder / "comparison"))
    if "ablation" in attempt.record.studies:
        with guard.stage("ablation"):
            _ablation(attempt.folder, saved, spec)
    require_same_inputs(data, registered)


def run_ablation_later(attempt: Attempt, earlier: Path, manifest_sha256: str, spec: Spec) -> None:
    """The ablation alone, on a copy of an earlier attempt's comparison, so that the new attempt stands by itself."""
    guard = Guard(attempt.folder, spec.budgets, attempt.add_stage)
    write_json(attempt.folder / ORIGIN, Origin(FORMAT_VERSION, earlier.resolve().name, manifest_sha256, this_build()))
    saved = hash_files(files_in(earlier / "comparison"))
    with guard.stage("controls"):
        _controls(attempt, spec)
    for stage in ("registration", "comparison"):
        with guard.stage(stage):
            shutil.copytree(earlier / stage, attempt.folder / stage, copy_function=shutil.copyfile)
    with guard.stage("ablation"):
        _ablation(attempt.folder, saved, spec)


def register_data(data: Data, spec: Spec, attached: dict[str, bytes]) -> tuple[Source, Registered]:
    inputs = data.inputs()
    hashed = hash_files(inputs.by_path())
    source = open_source(inputs, spec)
    return source, register(source.population, inputs, hashed, spec, attached)


def require_same_inputs(data: Data, registered: Registered) -> None:
    require_unchanged(registered.record.inputs, data.inputs().by_path())
    data.require_unchanged()


def _controls(attempt: Attempt, spec: Spec) -> None:
    controls = [Control(name, passed) for name, passed in run_controls(spec).items()]
    write_json(attempt.folder / "controls" / "controls.json", Controls(FORMAT_VERSION, controls))
    if failed := [control.name for control in controls if not control.passed]:
        raise ControlError(
            f"synthetic controls failed: {', '.join(failed)}. This build cannot be trusted; "
            "install the library versions in requirements/run.txt and try again."
        )
    log.info(f"{len(controls)} synthetic controls passed")


def _comparison(folder: Path, source: Source, registered: Registered, spec: Spec) -> None:
    cohort = _read_out(folder, source, spec)
    comparison = compare(cohort, spec.protocol, registered.study(spec))
    if isinstance(source, SavedArrays):
        hashes = {file.path: file.sha256 for file in registered.record.inputs}
        write_json(folder / "published.json", source.beside_published(comparison.fitted.scores, hashes))
    save_comparison(folder, cohort.population, comparison)
    log.info("comparison done")


def _read_out(folder: Path, source: Source, spec: Spec) -> Cohort:
    protocol, labels = spec.protocol, source.labels()
    references = largest_training_set(source.population.splits, labels != UNKNOWN)
    require_memory(len(labels), references, protocol, spec.budgets.memory_mib)
    measurements = source.measure()
    cohort = Cohort(source.population, measurements.features, measurements.reasons, labels)
    save_cohort(folder, cohort, measurements, protocol)
    return cohort


def _ablation(attempt: Path, comparison_files: list[InputFile], spec: Spec) -> None:
    require_unchanged(comparison_files, files_in(attempt / "comparison"))
    saved = load_comparison(attempt, spec)
    ablation = ablate(saved, spec.protocol, spec.tolerances.replay)
    save_ablation(attempt / "ablation", saved.cohort.population, ablation)
    log.info("ablation done")
