"""The reports on a pixel segmenter and on an instance segmenter."""
