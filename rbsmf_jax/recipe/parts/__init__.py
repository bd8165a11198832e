"""A non-negative matrix becomes its parts: the host's side of `RobustNMF`. Begin at `fitting.py`."""
