"""The napari plugin: one panel beside napari's own brushes and layers."""
