"""Images in memory: their pixels and metadata, what a model accepts, and sets of them."""
