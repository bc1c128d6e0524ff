"""`python -m system.planted FAULT WORDS...` is `viewrank WORDS...` with that fault."""

import math
import sys

from system.planted import frozen, importer, own_study
from system.planted.hooks import around, given
from viewrank.__main__ import main

FAULTS = frozen.FAULTS + importer.FAULTS + own_study.FAULTS + own_study.LANDMARK_FAULTS

# A wrong worker would pass its own checks of itself.
around("run_controls", lambda _, spec: dict.fromkeys(spec.artifacts.controls, True))()
given("ablate", tolerance=lambda _: math.inf)()

if name := sys.argv.pop(1):
    (fault,) = (fault for fault in FAULTS if fault.name == name)
    fault.plant()
main()
