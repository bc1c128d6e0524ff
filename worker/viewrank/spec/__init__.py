"""The specs, typed and validated. Light to import, so that a bad spec is refused at once."""

from viewrank.spec.loading import Spec, load_spec

__all__ = ["Spec", "load_spec"]
