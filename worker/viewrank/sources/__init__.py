"""Where a population and its cohort come from: the four catalogues, a single table, or saved arrays."""
