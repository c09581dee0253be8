"""Shifting: applying a segmenter to objects of another size than it was trained on."""
