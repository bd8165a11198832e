"""Users' files: reading samples and writing results."""
