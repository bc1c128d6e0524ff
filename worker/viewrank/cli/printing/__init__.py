"""Results as the text that the commands print."""
