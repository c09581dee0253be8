"""A pretrained network as one more source of evidence. Only `network` imports torch, and only when used."""
