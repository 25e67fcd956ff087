"""Model persistence: the file format, the state schema of each estimator, and migrations."""
