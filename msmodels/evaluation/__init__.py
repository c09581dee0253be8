"""Splits without leaks, and the scores measured on them."""
