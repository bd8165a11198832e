"""Linear algebra and loops for the core."""
