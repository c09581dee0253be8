"""Painting labels: the folder of strokes, and the work behind the window. It needs no Qt."""
