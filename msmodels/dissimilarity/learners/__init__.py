"""The classifiers that work in the dissimilarity space."""
