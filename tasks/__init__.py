"""The stages of the flows, each a thin cached Prefect task over the library."""
