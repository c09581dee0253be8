"""Outlines as annotation tools save them: reading, drawing as masks, tracing from masks, and writing."""
