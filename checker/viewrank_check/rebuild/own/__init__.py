"""A user's own cohort, in format 2 (own-cohort.md, and U4 to U7)."""
