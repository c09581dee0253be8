"""The model file: arrays and JSON in a zip archive, so that opening one runs no code."""
