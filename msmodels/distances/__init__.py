"""Distances between feature vectors and between strings."""
