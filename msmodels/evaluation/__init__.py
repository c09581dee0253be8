"""Honest splits, and the scores measured on them."""
