"""Where in an image a classifier finds each class."""
