"""What a model accepts, and bringing a new image to that."""
