"""Context: the features that a stage derives from the likelihood maps of the stage before."""
