"""COIL20 objects at 32×32.

python -m experiments.sweep --config=configs/coil20.py --workdir=runs/coil20

Takes minutes on two cores, so it saves its work every 60 lanes. The paper has no figure for this set.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    config = search.preset("coil20")
    config.model = "rbsmf"
    config.grid.alpha = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.grid.beta = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.neighbours = (5,)
    config.weighting = "heat"
    config.layout = "dense"
    config.start = "spectral"  # the paper's is "kmeans"
    config.seeds = 10
    config.chunk = 60
    return config
