"""One self-contained page about a fit: no script, no request, and a size that does not grow with the data."""
