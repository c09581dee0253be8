"""Mask files: their values, the classes that these stand for, and writing them again."""
