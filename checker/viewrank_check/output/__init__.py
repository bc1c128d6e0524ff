"""The result of a check: as a receipt, as JUnit XML and in plain words."""
