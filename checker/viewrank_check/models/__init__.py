"""Every fold's saved models, confirmed from the training rows."""
