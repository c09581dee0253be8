"""The two papers' experiments: their protocols, their baselines and their published figures."""
