"""Gaussian filtering across scales."""
