"""A pretrained network as an extra source of features. Only `network` imports torch, and only when used."""
