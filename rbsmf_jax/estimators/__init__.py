"""The scikit-learn estimators, and their saved files."""
