"""Experiments on benchmark data: a config becomes lanes, a run folder, tables and figures."""
