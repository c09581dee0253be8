"""Segmenting while the labels are being painted."""
