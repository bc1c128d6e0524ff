"""From verified scores to selections, summaries, the verdict and the report that states it."""
