"""Finding and reading the inputs (inputs.md, reading.md)."""
