"""UCI Seeds.

python -m experiments.sweep --config=configs/seeds.py --workdir=runs/seeds

Takes 19 s on two cores. Expect ACC 0.93, tuned on labels; the paper has 0.8900.
The spectral start alone gives 0.91, and the paper's start 0.93.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    config = search.preset("seeds")
    config.model = "rbsmf"
    config.grid.alpha = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.grid.beta = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.neighbours = (5,)
    config.weighting = "heat"
    config.layout = "dense"
    config.start = "spectral"  # the paper's is "kmeans", with config.params.regroup = False
    config.seeds = 10
    return config
