"""An image as the stages read it: in tiles, with maps and features that may lie on disk."""
