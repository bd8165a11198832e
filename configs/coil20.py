"""COIL20 objects at 32×32.

python -m experiments.sweep --config=configs/coil20.py --workdir=runs/coil20

Not timed; it is the largest set. The paper has no figure for this set.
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
    config.start = "spectral"  # the paper's is "kmeans", with config.params.regroup = False
    config.seeds = 10
    return config
