"""A U-Net that trains in seconds, in NumPy and numba, and that votes beside the trees."""
