"""Class scores for each pixel from a pretrained network."""
