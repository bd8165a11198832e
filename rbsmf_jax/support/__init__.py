"""What every host folder may use. It imports nothing else of the package."""
