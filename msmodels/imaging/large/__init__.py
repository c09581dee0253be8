"""Images that are too large for memory, and are read a region at a time."""
