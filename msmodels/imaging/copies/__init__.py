"""Recognising mirrored, turned, shifted and re-saved copies of an image."""
