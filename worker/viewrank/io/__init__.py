"""From bytes to columns: plain readers, the importer and the TAP client. It knows no study."""
