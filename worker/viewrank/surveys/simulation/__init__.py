"""A seeded, simulated survey in the four catalogues' own layouts and quirks. It tests software, not astronomy."""
