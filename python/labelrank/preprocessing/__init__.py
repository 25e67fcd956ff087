"""Private package that converts input tables to feature arrays and training data."""
