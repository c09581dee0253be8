"""Applying a saved model to files."""
