"""The two experiments of Puertas, Escalera and Pujol: which images, at what size, and which scales."""

SEGMENTATION_PROTOCOLS: dict = {}
