"""The checker: rebuilds an attempt from its raw inputs, and shares no code with the worker."""

__version__ = "0.2.0"
