"""Pixels that have no data: finding them, and filling them so that they disturb nothing."""
