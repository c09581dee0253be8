"""Segmentation by multi-scale stacked sequential learning (Puertas, Escalera and Pujol)."""
