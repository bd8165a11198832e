"""The sub-commands of `rbsmf`."""
