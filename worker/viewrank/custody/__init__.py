"""Registration, attempts, budgets and artifacts: what makes a result accountable."""
