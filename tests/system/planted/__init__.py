"""Wrong workers, for the checker to catch."""
