"""Experiments: a config becomes lanes, a run folder, tables and figures."""
