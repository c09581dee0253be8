"""Applying a saved model to files. To add a kind of model, subclass `ImageModel` and list it in `KINDS`."""
