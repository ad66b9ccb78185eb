"""Studies: run identity and storage, statistics and reports."""
