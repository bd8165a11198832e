"""UMIST faces at 28×23.

python -m experiments.sweep --config=configs/umist.py --workdir=runs/umist

Expect ACC 0.66, tuned on labels; the paper has 0.6221.
The spectral start alone gives 0.66, and the paper's start 0.45.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    config = search.preset("umist")
    config.model = "rbsmf"
    config.grid.alpha = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.grid.beta = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.neighbours = (5,)
    config.weighting = "heat"
    config.layout = "dense"
    config.start = "spectral"  # the paper's is "kmeans", with config.params.regroup = False
    config.seeds = 10
    return config
