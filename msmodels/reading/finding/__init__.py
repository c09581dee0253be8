"""Finding images among files by their names and headers. No pixels are decoded here."""
