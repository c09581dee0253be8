"""What an image looks like at each scale: pure functions of one image."""
