"""The report on a classifier."""
