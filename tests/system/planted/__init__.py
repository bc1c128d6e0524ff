"""Wrong workers, for the checker to catch."""

from system.planted import frozen

FAULTS = {fault.name: fault for fault in frozen.FAULTS}
