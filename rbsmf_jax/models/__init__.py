"""The clustering models."""
