"""The tasks of the two papers' experiments."""
