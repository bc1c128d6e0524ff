"""Findings, and the one table of their codes."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

MAX_PER_CODE = 5
Scalar = str | int | float | bool | None


class Stage(StrEnum):
    """The steps of a check, in order."""

    ATTEMPT = auto()
    SPEC = auto()
    CUSTODY = auto()
    INPUTS = auto()
    COHORT = auto()
    MODELS = auto()
    READOUT = auto()
    ABLATION = auto()
    REPORT = auto()


class Code(Enum):
    """Each kind of finding, with the clause that it usually cites. Names are stable: pipelines match on them."""

    ATTEMPT_UNFINISHED = "R5", "The attempt was cut off, or is still at work"
    ATTEMPT_FAILED = "R5", "The worker ended the attempt as failed"
    ATTEMPT_RECORD = "R5", "`attempt.json` contradicts itself or its folder"
    SPEC_NEEDED = "V1", "The run used a user's spec, and `--spec` was not given"
    SPEC_MISMATCH = "R2", "The run's protocol, budgets or spec files are not the checker's"
    FILE_MISSING = "R5", "A file that the attempt must have is not there"
    FILE_UNEXPECTED = "R5", "A file is not in the manifest, or has no place in the attempt"
    FILE_UNSAFE = "R1", "A symbolic link, a special file, or a name that leads out of its folder"
    FILE_OVERSIZED = "R6", "The attempt, or a file once unpacked, is too large"
    FILE_MALFORMED = "R1", "A file cannot be read, or has the wrong layout, type or version"
    HASH_MISMATCH = "R5", "A file does not have the hash recorded for it"
    REGISTRATION = "R2", "A registered field is wrong"
    REGISTRATION_PIN = "V2", "The registration is not the one given with `--expect-registration`"
    CONTROLS = "R4", "A control is missing or failed"
    BUDGET_RECORD = "R6", "A recorded stage is over its budget, or misstates its size"
    ORIGIN = "R7", "A later ablation does not match the attempt that it names"
    INPUT_SET = "V1", "An input is not registered, or a registered one is not there"
    INPUT_CHANGED = "V1", "An input's bytes are not the registered ones"
    INPUT_REFUSED = "I1", "The inputs break a rule, so the run should have been refused"
    IMPORT = "V7", "An imported copy does not hold what its original does"
    POPULATION = "A1", "The requested rows or their positions differ"
    MOLECULAR_MATCH = "A2", "The MALT90 edges differ"
    ANCHOR = "A3", "The AllWISE candidates or anchors differ"
    LIGHT_CURVE = "A6", "The NEOWISE visits differ"
    JOIN = "J7", "The pairs or counterparts of a join, or their counts, differ"
    LEDGER = "A11", "The ledger of parents, or a count of screened rows, differs"
    SPLIT = "C2", "A tile, group, fold or training mask differs"
    FEATURE = "A8", "A feature, mask or reason differs"
    LABEL = "A10", "A label differs"
    FOLD = "C3", "A fold's references or validity differ"
    SCALING = "C4", "A training median or scale differs"
    COMPLETION = "C5", "A centre or basis differs"
    ENCODING = "C6", "A latent coordinate differs"
    DESIGN = "C7", "A standardising mean or deviation differs"
    KERNEL_WIDTH = "C9", "A kernel width differs"
    KERNEL_FIT = "C9", "`alpha` does not solve the class-weighted system"
    LOGISTIC_FIT = "C10", "The coefficients are not at the optimum"
    TREES = "U13", "A split or a leaf of a boosted tree is not the one that the rule gives"
    SCORE_REPLAY = "B1", "A score is not what the saved model gives"
    SCORE = "C9", "A score is not what the checker's own fit gives"
    TIE = "C11", "Rows with equal inputs have different scores"
    SELECTION = "C12", "A review selection does not follow from the scores"
    DRAWS = "C14", "The bootstrap draws differ"
    ENDPOINT = "C13", "A difference, the endpoint or the attainable endpoint differs"
    INTERVAL = "C14", "The interval, or a count of draws, differs"
    ADEQUACY = "C15", "An adequacy check differs"
    VERDICT = "C16", "The gate or the verdict differs"
    SUMMARY = "C19", "Any other field of a summary differs"
    PUBLISHED = "P4", "The comparison with the published predictions differs"
    CONTRAST = "B5", "An ablation method's load, contrast or metrics differ"
    LABEL_CURVE = "B6", "A label subset, its fit or its metrics differ"
    PERMUTATION = "B7", "A permutation, its fit or its metrics differ"
    DIAGNOSIS = "B8", "A diagnosis or one of its clauses differs"
    REPORT = "V13", "The report's verdict or one of its lists is not the attempt's"

    def __init__(self, clause: str, meaning: str) -> None:
        self.clause = clause
        self.meaning = meaning

    @property
    def slug(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Finding:
    code: str
    stage: Stage
    clause: str
    message: str
    artifact: str | None
    fold: int | None
    designation: str | None
    found: Scalar
    expected: Scalar
    tolerance: float | None


@dataclass
class Findings:
    """The findings of one check, in the order of its stages. One fault can touch every row, so each code is capped."""

    stage: Stage = Stage.ATTEMPT
    kept: list[Finding] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)

    def add(self, finding: Finding) -> None:
        self.seen[finding.code] += 1
        if self.seen[finding.code] <= MAX_PER_CODE:
            self.kept.append(finding)
