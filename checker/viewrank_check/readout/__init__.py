"""From verified scores to selections, summaries and the verdict."""
