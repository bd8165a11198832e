"""JAFFE faces at 16×16, from your own copy (see docs/data.md).

python -m experiments.sweep --config=configs/jaffe.py --workdir=runs/jaffe

Not measured here; the paper has 0.9577.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    config = search.preset("jaffe")
    config.model = "rbsmf"
    config.grid.alpha = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.grid.beta = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.neighbours = (5,)
    config.weighting = "heat"
    config.layout = "dense"
    config.start = "spectral"  # the paper's is "kmeans", with config.params.regroup = False
    config.seeds = 10
    return config
