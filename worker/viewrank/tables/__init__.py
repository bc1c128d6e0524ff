"""The plain formats, CSV and Parquet: finding their files, streaming their rows, converting their cells."""
