"""How raw data becomes a `Problem`: encoding, scaling, the view, neighbours and the start."""
