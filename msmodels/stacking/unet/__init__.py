"""A small U-Net that trains in seconds, in NumPy and numba, and whose class scores are pixel features."""
