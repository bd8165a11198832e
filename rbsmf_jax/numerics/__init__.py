"""Linear algebra, statistics over weighted rows, loops and XLA's workarounds, for the core."""
