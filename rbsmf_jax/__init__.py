"""Robust, graph-regularised matrix factorization for clustering."""
