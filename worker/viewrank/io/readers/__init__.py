"""One reader for each format. Each opens a file as a `RawTable` and knows nothing of the study."""
