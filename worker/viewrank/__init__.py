"""The worker: runs a frozen ranking protocol under hard limits, and leaves all that a checker needs."""

__version__ = "0.1.0"
