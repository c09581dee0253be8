"""Boosted stumps and trees on binned features."""
