"""The check, from top to bottom."""

import numpy as np

from .audit import Audit
from .custody import attempt, inputs, registration
from .custody.folder import AttemptFolder
from .errors import Halt
from .findings import Findings, Stage
from .guard import Guard
from .models.comparison import check_models, note_tied_directions
from .readout.ablation import check_ablation
from .readout.comparison import check_readout
from .readout.intervals import require_known_random_stream
from .readout.report import check_report
from .rebuild.check import check_cohort
from .request import Request
from .spec.study import Study


def verify(request: Request, study: Study, guard: Guard) -> Audit:
    """Check one attempt. Its faults come back as findings; an exception means that there is no result."""
    require_known_random_stream(study)
    findings = Findings()
    audit = Audit(request, study, guard, AttemptFolder(request.run, findings, study.budgets), findings)
    try:
        with np.errstate(all="ignore"):  # an overflow gives inf or NaN, and those agree with nothing
            _follow_protocol(audit)
    except Halt:
        return audit
    finally:
        audit.folder.close(*audit.folder.opened)
    audit.ran_to_end = True
    return audit


def _follow_protocol(audit: Audit) -> None:
    with audit.stage(Stage.ATTEMPT):
        record = attempt.check_finished(audit)
    with audit.stage(Stage.SPEC):
        registered = registration.check_spec(audit)
        audit.guard.admit()
    with audit.stage(Stage.CUSTODY):
        attempt.check_manifest(audit, record)
        registration.check_registration(audit, registered)
        attempt.check_controls(audit)
        attempt.check_origin(audit, record)
        attempt.check_budgets(audit, record)
    with audit.stage(Stage.INPUTS):
        found = inputs.check_inputs(audit, record, registered)
    with audit.stage(Stage.COHORT):
        cohort, sources = check_cohort(audit, found, registered)
    with audit.stage(Stage.MODELS):
        fitted = check_models(audit, cohort, sources)
    with audit.stage(Stage.READOUT):
        check_readout(audit, cohort, fitted, sources, found)
        attempt.check_nothing_else(audit, leaving="ablation/" if audit.has_ablation else None)
    if audit.has_ablation and not audit.findings.kept:  # the ablation is built on the comparison
        with audit.stage(Stage.ABLATION):
            attempt.start_ablation_clock(audit, record)
            check_ablation(audit, cohort, fitted, found.source)
            attempt.check_nothing_else(audit)
    note_tied_directions(audit, fitted)
    if not audit.findings.kept:
        with audit.stage(Stage.REPORT):
            check_report(audit, cohort)
