"""The checker's own reading of the shared specs and of a user's spec."""
