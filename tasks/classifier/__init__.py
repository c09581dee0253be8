"""The tasks that train and score a classifier."""
